#pragma once

#include <functional>
#include <string>
#include <vector>

#include "dapl/registry/conf_file.h"
#include "tool/support/trial.h"

// What happens when a program opens each IA. The opens are real, so the explanations are the
// library's own.
namespace dapple::inspect {

struct Fact {
    std::string name;
    std::string value;
};

struct IaReport {
    std::string name;
    std::string library;  // on its line of dat.conf; empty for a built-in IA
    std::string file;     // that has the line

    // If it cannot open.
    std::string error;  // the DAT status, or how the process ended
    std::string reason;

    // If it can. Another's provider for DAT 1.2 cannot be asked, and leaves them empty.
    std::string device;
    std::string address;
    std::vector<Fact> capabilities;  // "true" or "false"
    std::vector<Fact> limits;        // numbers
    std::vector<Fact> attributes;    // the provider's named ones

    bool opens() const { return error.empty(); }
    bool takes_dat2() const { return !limits.empty(); }
};

struct ConfReport : registry::ConfFile {
    // Names whose lines are not tried, since a built-in IA or an earlier file serves them.
    std::vector<std::string> hidden;
};

class Survey {
public:
    // Opens the built-in IAs, and then those of each dat.conf.
    Survey();

    const std::vector<ConfReport>& files() const { return files_; }
    // Empty if there is none.
    std::string main_file() const;

    // A name comes again if a further file serves programs that the earlier ones cannot.
    const std::vector<IaReport>& ias() const { return ias_; }
    std::vector<IaReport> ias_of(const ConfReport& file) const;

    // A trial in which the IA's name means that IA, with no hook and no logging.
    static Trial try_plainly(const IaReport& ia, const std::function<std::string()>& work);

    // What the library said in a trial, besides its complaints about the settings and dat.conf.
    std::string explanation_in(const Trial& trial) const;

private:
    const IaReport& add(IaReport untried);

    std::vector<ConfReport> files_;
    std::vector<std::string> usual_complaints_;
    std::vector<IaReport> ias_;
};

// IAs that cannot open, and have the same remedy. A stock dat.conf has dozens.
struct Failures {
    std::string remedy;
    std::vector<Fact> causes;  // by IA name
};

std::vector<Failures> group_failures(const std::vector<IaReport>& ias);

}  // namespace dapple::inspect
