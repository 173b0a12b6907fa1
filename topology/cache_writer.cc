#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>

#include "base/non_movable.h"
#include "base/quoting.h"
#include "base/random.h"
#include "topology/cache.h"
#include "topology/cache_format.h"

namespace dapple::topology {
namespace {

template <typename Record>
void append(std::string& bytes, const Record& record) {
    bytes.append(reinterpret_cast<const char*>(&record), sizeof record);
}

format::PortKey key_of(const Port& port) { return {port.guid, port.number}; }

// A file in the folder of its target, which takes the target's name only when it is whole.
class Draft : NonMovable {
public:
    explicit Draft(const std::string& target)
        : target_(target),
          name_(target.substr(0, target.rfind('/') + 1) + ".dapple-" +
                std::to_string(random_value<std::uint64_t>())),
          file_(checked(::open(name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644),
                        "open")) {}
    ~Draft() { ::unlink(name_.c_str()); }

    void write(std::string_view bytes) const {
        while (!bytes.empty()) {
            const ssize_t sent =
                TEMP_FAILURE_RETRY(::write(file_.get(), bytes.data(), bytes.size()));
            bytes.remove_prefix(checked(sent, "write"));
        }
        checked(::fsync(file_.get()), "fsync");
    }

    // Unlike RENAME_NOREPLACE, link() also works on NFS, where caches tend to be.
    void publish_if_absent() const { checked(::link(name_.c_str(), target_.c_str()), "link"); }

    void publish() const {
        if (struct stat old{}; ::stat(target_.c_str(), &old) == 0) {
            // A device or a FIFO is not ours to replace.
            if (!S_ISREG(old.st_mode)) {
                errno = S_ISDIR(old.st_mode) ? EISDIR : EEXIST;
                throw_errno("stat");
            }
            checked(::fchmod(file_.get(), old.st_mode & ACCESSPERMS), "fchmod");
        }
        checked(::rename(name_.c_str(), target_.c_str()), "rename");
    }

private:
    std::string target_;
    std::string name_;
    Fd file_;
};

}  // namespace

std::string encode_cache(const Fabric& fabric) {
    std::string bytes;
    append(bytes, format::Header{.magic = format::kMagic,
                                 .version = format::kVersion,
                                 .node_count = fabric.nodes.size(),
                                 .port_count = fabric.ports.size(),
                                 .origin = fabric.nodes.at(fabric.origin).guid,
                                 .max_hops = fabric.max_hops});
    for (const Node& node : fabric.nodes) {
        if (node.ports_found > UINT8_MAX) throw std::length_error("a node has too many ports");
        append(bytes, format::NodeRecord{.sma_lid = node.sma_lid,
                                         .sma_lmc = node.sma_lmc,
                                         .enhanced_port0 = node.enhanced_port0,
                                         .switch_info = node.switch_info,
                                         .guid = node.guid,
                                         .type = static_cast<std::uint8_t>(node.type),
                                         .port_count = node.port_count,
                                         .info = node.info,
                                         .description = node.description,
                                         .key_count = static_cast<std::uint8_t>(node.ports_found)});
        for (const Port& port : fabric.ports_of(node)) append(bytes, key_of(port));
    }
    for (const Port& port : fabric.ports) {
        const bool linked = port.remote != kNone;
        append(bytes, format::PortRecord{.key = key_of(port),
                                         .external_number = port.external_number,
                                         .lid = port.lid,
                                         .lmc = port.lmc,
                                         .info = port.info,
                                         .node = fabric.node_of(port).guid,
                                         .has_remote = linked,
                                         .remote = linked ? key_of(fabric.ports[port.remote])
                                                          : format::PortKey{}});
    }
    return bytes;
}

void save_cache(const Fabric& fabric, const std::string& file, IfExists if_exists) {
    try {
        const Draft draft(file);
        draft.write(encode_cache(fabric));
        if (if_exists == IfExists::replace) {
            draft.publish();
        } else {
            draft.publish_if_absent();
        }
    } catch (const std::system_error& error) {
        throw std::system_error(error.code(), "cannot write fabric cache " + quoted_text(file));
    }
}

}  // namespace dapple::topology
