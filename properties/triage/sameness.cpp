#include "properties/triage/sameness.h"

#include <algorithm>

#include "corpus/known.h"
#include "oracle/condition.h"
#include "oracle/error.h"
#include "oracle/traits.h"
#include "properties/record.h"
#include "properties/tuning.h"
#include "properties/verdict.h"

namespace quantcheck {
namespace {

// One shrunk failure.
struct Shrunk {
  explicit Shrunk(const CaseFile& given)
      : file(given),
        record(given.finding.value_or(FindingRecord{})),
        signature(signature_of(given)),
        kernel{record.kernel, record.version, record.isa},
        reference(reference_of(given.test)),
        needs(needs_of({kernel, given.test, record.path, &reference})) {}

  bool is_elusive() const { return !record.reproducible || !file.history.empty(); }
  bool has_condition() const { return !record.condition.empty() && record.condition != "true"; }

  // Or what it needs to have run before does. Each kernel has its own names for its paths.
  bool meets_condition_of(const Shrunk& other) const try {
    const std::string& path =
        record.kernel == other.record.kernel ? record.path : other.record.path;
    if (!other.has_condition()) return false;
    const Condition condition = Condition::parse(other.record.condition);
    return condition.holds({kernel, file.test, path, &reference}) ||
           std::ranges::any_of(file.history, [&](const Step& step) {
             return condition.holds({kernel, *step.test, path, nullptr});
           });
  } catch (const Error&) {
    return false;  // It is only a proposal, which anyone may have edited.
  }

  const CaseFile& file;
  FindingRecord record;
  Signature signature;
  KernelIdentity kernel;
  Reference reference;
  Traits needs;
};

// Wherever that is.
bool crash_alike(const Shrunk& a, const Shrunk& b) {
  const auto how = [](const std::string& site) { return site.substr(0, site.find(" in ")); };
  return a.signature.kind == Kind::crash && b.signature.kind == Kind::crash &&
         how(a.signature.site) == how(b.signature.site);
}

// Another build has the same code at another offset. A file may have no site at all.
bool have_one_signature(const Shrunk& a, const Shrunk& b) {
  if (a.signature.kind != b.signature.kind) return false;
  if (a.signature.kind == Kind::crash && a.record.kernel != b.record.kernel)
    return crash_alike(a, b);
  const bool is_unsaid =
      a.signature.kind != Kind::mismatch && (a.signature.site.empty() || b.signature.site.empty());
  return is_unsaid || a.signature.site == b.signature.site;
}

bool have_one_outline(const Shrunk& a, const Shrunk& b) {
  const Case& x = a.file.test;
  const Case& y = b.file.test;
  if (a.needs != b.needs || x.op != y.op) return false;
  return x.is_concat() ? output_shape(x) == output_shape(y) : geometry_of(x) == geometry_of(y);
}

// A wrong address gives a wrong sum, an unwritten output, an overrun or a crash, as luck has it.
bool may_be_a_wrong_address(const Shrunk& shrunk) {
  const std::string& site = shrunk.signature.site;
  if (shrunk.signature.kind == Kind::mismatch)
    return shrunk.record.cause.empty() || site == "unwritten";
  return shrunk.signature.kind == Kind::out_of_bounds ? !site.ends_with("heap block")
                                                      : site.starts_with("signal 11");
}

Sameness compare_as_they_show(const Shrunk& a, const Shrunk& b) {
  using enum Sameness;
  const bool is_one_signature = have_one_signature(a, b);
  if (a.is_elusive() || b.is_elusive()) {
    if (!is_one_signature && !crash_alike(a, b)) return different;
    if (a.is_elusive() != b.is_elusive())
      return a.meets_condition_of(b) || b.meets_condition_of(a) ? maybe : different;
    return is_one_signature && a.record.kernel == b.record.kernel && have_one_outline(a, b) ? same
                                                                                            : maybe;
  }
  const bool have_causes = !a.record.cause.empty() && !b.record.cause.empty();
  if (have_causes && a.record.cause != b.record.cause) return different;
  const bool is_nested = has_all(a.needs, b.needs) || has_all(b.needs, a.needs);
  const int inside = (a.meets_condition_of(b) ? 1 : 0) + (b.meets_condition_of(a) ? 1 : 0);
  if (!is_one_signature) {
    // A race or a damaged heap crashes now here and now there, and a compiler copies one line to
    // many places.
    const bool are_faces = a.signature.kind == b.signature.kind
                               ? crash_alike(a, b)
                               : may_be_a_wrong_address(a) && may_be_a_wrong_address(b);
    const int enough = a.signature.kind == b.signature.kind ? 1 : 2;
    return are_faces && is_nested && inside >= enough ? maybe : different;
  }
  if (have_one_outline(a, b)) return same;
  if (have_causes)
    return is_nested || inside > 0 || (a.needs ^ b.needs).count() <= 2 ? maybe : different;
  if (inside == 2 || (inside == 1 && is_nested)) return maybe;
  // Two tested conditions on one kernel that leave each other out speak for two faults.
  const bool are_told_apart =
      a.record.kernel == b.record.kernel && a.has_condition() && b.has_condition();
  const Traits shared = features_among(a.needs & b.needs);
  const Traits unshared = features_among(a.needs ^ b.needs);
  if (a.record.kernel == b.record.kernel && a.record.path != b.record.path)
    return a.needs == b.needs && !are_told_apart ? maybe : different;
  // But no condition can say all, so on one path it is enough that they need much the same.
  return shared.count() > unshared.count() || (unshared.none() && !are_told_apart) ? maybe
                                                                                   : different;
}

// Where a kernel strays from its buffers, anything may follow, and seldom twice alike.
bool may_come_of(const Shrunk& effect, const Shrunk& stray) {
  const auto is_wild = [](const Shrunk& one) {
    return one.signature.site.starts_with("signal 11");
  };
  const bool strays = stray.signature.kind == Kind::out_of_bounds || is_wild(stray);
  const bool is_erratic = effect.is_elusive() || effect.record.rate < 1 || is_wild(effect);
  // Another kernel has its own names for paths, so there the stray has to show as well.
  const bool is_on_its_path = effect.record.path == stray.record.path ||
                              std::ranges::count(stray.record.kernels, effect.record.kernel) > 0;
  // A crash that moves about gets no condition, so what it needs has to stand for one.
  const bool is_in_its_reach = is_wild(stray) && stray.record.condition.empty()
                                   ? has_all(effect.needs, features_among(stray.needs))
                                   : effect.meets_condition_of(stray);
  return strays && is_erratic && is_on_its_path && is_in_its_reach;
}

// A race spoils whichever run it falls in: the first, a twin, or the one that is made to overlap.
bool may_be_one_race(const Shrunk& a, const Shrunk& b) {
  const auto may_race = [](const Shrunk& one) {
    return one.signature.kind == Kind::mismatch && one.file.test.threads > 1 &&
           (one.record.cause.empty() || one.signature.site == "overlap");
  };
  // In a large layer, the threads may always meet.
  const auto seems_to = [](const Shrunk& one) {
    return !one.record.reproducible || one.record.rate < 1 || one.signature.site == "overlap" ||
           one.signature.site == name_of(Property::same_at_any_address);
  };
  return may_race(a) && may_race(b) && (seems_to(a) || seems_to(b)) &&
         (a.record.kernel != b.record.kernel || a.record.path == b.record.path);
}

Sameness compare(const Shrunk& a, const Shrunk& b) {
  const bool may_be_one = may_come_of(a, b) || may_come_of(b, a) || may_be_one_race(a, b);
  return std::max(compare_as_they_show(a, b), may_be_one ? Sameness::maybe : Sameness::different);
}

}  // namespace

Sameness sameness(const CaseFile& file, const CaseFile& other) {
  const Shrunk shrunk(other);
  Sameness most = compare(Shrunk(file), shrunk);
  // Only a variant's own form counts, or variants of variants would draw in every fault.
  for (const CaseFile& variant : file.variants) {
    if (compare(Shrunk(variant), shrunk) == Sameness::same) most = Sameness::same;
  }
  return most;
}

bool join(CaseFile& file, const CaseFile& other) {
  Lines& kernels = file.finding->kernels;
  add_new(kernels, {other.finding->kernel});
  add_new(kernels, other.finding->kernels);
  std::erase(kernels, file.finding->kernel);
  return add_as_variants(file, other);
}

std::string library_of(const std::string& kernel) {
  const size_t slash = kernel.find('/');
  return slash == std::string::npos ? "" : kernel.substr(0, slash);
}

bool add_as_variants(CaseFile& file, CaseFile other) {
  std::vector<CaseFile> cases = std::exchange(other.variants, {});
  cases.insert(cases.begin(), std::move(other));
  for (CaseFile& one : cases) {
    // `replay` must show it on its own kernel, for which the same outline may not be enough.
    const auto holds_it = [&](const CaseFile& held) {
      const bool is_own =
          held.finding && one.finding && held.finding->kernel == one.finding->kernel;
      // A crash's place moves with each build.
      if (is_own && held.test == one.test && held.finding->kind == one.finding->kind &&
          held.finding->kind != name_of(Kind::out_of_bounds))
        return true;
      return (held.test == one.test || is_own) &&
             compare(Shrunk(held), Shrunk(one)) == Sameness::same;
    };
    if (holds_it(file) || std::ranges::any_of(file.variants, holds_it)) continue;
    const auto on_its_kernel = std::ranges::count_if(file.variants, [&](const CaseFile& held) {
      return held.finding && one.finding && held.finding->kernel == one.finding->kernel;
    });
    // Those are unshrunk, and may be large.
    const auto is_as_unrepeated = [&](const CaseFile* held) {
      return held->finding && one.finding && !held->finding->reproducible &&
             !one.finding->reproducible;
    };
    if (std::ranges::any_of(cases_in(file), is_as_unrepeated)) return false;
    if (on_its_kernel > 0 && file.variants.size() >= tuning::kMostVariants) return false;
    file.variants.push_back(std::move(one));
  }
  return true;
}

}  // namespace quantcheck
