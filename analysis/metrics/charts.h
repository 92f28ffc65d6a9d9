#pragma once

#include <string>
#include <vector>

#include "analysis/format/quantity.h"
#include "analysis/metrics/distribution.h"
#include "analysis/metrics/metrics.h"

// The data of the charts on an HTML page. charts.js draws them.

namespace crosstalk::analysis {

struct LineChart {
  struct Axis {
    std::string title;
    Unit unit = Unit::number;
    bool logarithmic = false;
    std::vector<std::string> labels;  // If not empty, they name the positions 0, 1, 2 and so on.
  };
  struct Point {
    double x = 0;
    double y = 0;
    std::optional<Interval> interval;  // The confidence interval of y.
  };
  struct Line {
    std::string name;
    std::vector<Point> points;
  };
  // A labelled reference line.
  struct Rule {
    std::string name;
    double at = 0;
    bool vertical = false;
  };

  std::string caption;
  Axis x;
  Axis y;
  std::vector<Line> lines;
  std::vector<Rule> rules;
  bool steps = false;  // Draws steps instead of a marker on each point.
};

struct HeatMap {
  struct Cell {
    std::size_t row = 0;
    std::size_t column = 0;
    double value = 0;
    bool failed = false;
    bool is_lower_bound = false;
  };

  // Adds a cell, and its row and column if they are new.
  void add(const std::string& row, const std::string& column, double value, bool failed = false);

  std::string caption;
  Unit unit = Unit::number;
  // The values that are drawn lightest and darkest, unless some cell lies beyond them.
  double good = 0;
  double bad = 1;
  std::vector<std::string> rows;
  std::vector<std::string> columns;
  std::vector<Cell> cells;
};

// Times are in seconds since the run began.
struct TimelineChart {
  struct Mark {
    double begin = 0;
    double end = 0;
    double value = 0;
  };
  struct Track {
    std::string name;
    Unit unit = Unit::micros;
    bool is_of_bursts = false;
    std::vector<Mark> marks;
  };
  struct Period {
    std::string name;
    double begin = 0;
    double end = 0;
  };

  std::string caption;
  std::vector<Period> phases;
  std::vector<Track> tracks;
  std::vector<Mark> bursts;  // The times in which any burst was in flight.
};

struct ScatterChart {
  struct Point {
    std::string name;
    Metric x;
    Metric y;
    bool is_marked = false;
  };

  std::string caption;
  // Both axes are ratios.
  std::string x_title;
  std::string y_title;
  std::vector<Point> points;
};

struct ChangeChart {
  struct Row {
    std::string name;
    Metric ratio;
    std::string verdict;
  };

  std::string caption;
  double margin = 0;
  std::vector<Row> rows;
};

// Returns a chart of the distribution of sample times. tail_line() makes its lines.
LineChart tail_chart(const std::string& workload, std::vector<LineChart::Line> lines);
LineChart::Line tail_line(std::string name, const PhaseDistribution& distribution);

}  // namespace crosstalk::analysis
