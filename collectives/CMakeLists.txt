# Highway includes reduce.cc again for each instruction set.
add_layer(collectives USES core/net LIBRARIES PkgConfig::highway ALONE reduce.cc)
