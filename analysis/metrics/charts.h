#pragma once

#include <string>
#include <vector>

#include "analysis/format/quantity.h"
#include "analysis/metrics/distribution.h"

// What the charts of a page show. charts.js draws them.

namespace crosstalk::analysis {

struct LineChart {
  struct Axis {
    std::string title;
    Unit unit = Unit::number;
    bool logarithmic = false;
  };
  struct Point {
    double x = 0;
    double y = 0;
    std::optional<Interval> interval;  // Of y.
  };
  struct Line {
    std::string name;
    std::vector<Point> points;
  };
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
  bool steps = false;  // In place of a marker on each point.
};

struct HeatMap {
  struct Cell {
    std::size_t row = 0;
    std::size_t column = 0;
    double value = 0;
    bool failed = false;
  };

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
    bool shades = false;  // Its marks' times, in every lane.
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
};

struct ChangeChart {
  struct Row {
    std::string name;
    Estimate ratio;
    std::string verdict;
  };

  std::string caption;
  double margin = 0;
  std::vector<Row> rows;
};

// For lines made by tail_line.
LineChart tail_chart(const std::string& workload, std::vector<LineChart::Line> lines);
LineChart::Line tail_line(std::string name, const PhaseDistribution& spread);

}  // namespace crosstalk::analysis
