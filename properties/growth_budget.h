// Keeps the layers that outgrow the cache to their share of a timed search.
#pragma once

#include <map>
#include <string>

namespace quantcheck {

class GrowthBudget {
 public:
  void record_ordinary(const std::string& path, double work, double seconds);
  void record_grown(const std::string& path, double work, double seconds);
  // Spent on grown layers that did not run, or on the triage of those that failed.
  void record_other(double seconds) { other_seconds_ += seconds; }
  double seconds_in_cases() const { return grown_.seconds; }

  // The chance that the next case should be a grown one.
  double share_of_cases(bool has_found_fault) const;
  // The chance that such a case should run, which is low if the path is slow for its size.
  double chance_on(const std::string& path, double work) const;

 private:
  struct Spent {
    double amount = 0;
    double seconds = 0;

    double each() const { return seconds / amount; }
    void add(double more, double more_seconds) {
      amount += more;
      seconds += more_seconds;
    }
  };

  double seconds_per_work_on(const std::string& path) const;

  Spent ordinary_;        // By cases.
  Spent grown_{1, 0.02};  // Starts from a guess.
  double other_seconds_ = 0;
  std::map<std::string, Spent> work_on_;
};

}  // namespace quantcheck
