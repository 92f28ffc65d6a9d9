"""A Spark job with two shuffles of data that does not compress. The second one is skewed."""

from pyspark.sql import SparkSession, functions

spark = SparkSession.builder.appName("two-shuffles").getOrCreate()
rows = spark.range(0, 2_400_000, numPartitions=6).select(
    *(functions.xxhash64("id", functions.lit(column)).alias(f"c{column}") for column in range(16)))
sorted_rows = rows.repartition(12, "c0").sortWithinPartitions("c1").where("c2 % 3 != 0")
# A quarter of the rows share one key. The new column keeps Spark from merging the two shuffles.
keyed = sorted_rows.withColumn("key", functions.expr("if(rand(1) < 0.25, 0, c3)"))
keyed.repartition(6, "key").write.format("noop").mode("overwrite").save()
spark.stop()
