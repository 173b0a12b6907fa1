#include <algorithm>
#include <ranges>
#include <vector>

#include "test/soak/endpoint.h"
#include "test/soak/episode.h"
#include "test/soak/shared.h"
#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

struct AnnouncementStage {
    Rendezvous bulk;
    Rendezvous control;
    DAT_RMR_TRIPLET sink;  // set before its owner listens
};

// The writes that one announcement stands for. Each has the same place in both sides' memory.
using Batch = std::vector<Message>;

struct AnnouncementPlan {
    AnnouncementPlan(Dice dice, std::uint32_t longest) : batches(1 + dice.below(16)) {
        for (Batch& batch : batches) {
            std::uint32_t end = 0;
            for (unsigned count = 1 + dice.magnitude(3); count > 0; --count) {
                batch.push_back(Message::choose(dice, end, longest));
                end = batch.back().end();
            }
            bytes = std::max(bytes, end);
        }
        suppresses = dice.one_in(2);
    }

    std::vector<Batch> batches;
    std::uint32_t bytes = 0;
    bool suppresses;  // all but the last write of each batch
};

void write_and_announce(const Site& blank, const AnnouncementPlan& plan,
                        const AnnouncementStage& stage) {
    const OpenSite site(blank);
    Buffer source(site, plan.bytes, DAT_MEM_PRIV_ALL_FLAG);
    const Endpoint bulk(site);
    const Endpoint control(site);
    bulk.connect(stage.bulk);
    control.connect(stage.control);

    for (const Batch& batch : plan.batches) {
        control.receive(source.segment({}));
        control.finish_receive("the call for a batch");
        if (&batch != &plan.batches.front()) control.finish_request("an announcement");
        for (const Message& write : batch) {
            source.put(write);
            const bool is_suppressed = plan.suppresses && &write != &batch.back();
            bulk.write(source.segment(write.extent), part_of(stage.sink, write.extent),
                       is_suppressed ? DAT_COMPLETION_SUPPRESS_FLAG : 0);
        }
        for (auto count = plan.suppresses ? 1 : batch.size(); count > 0; --count) {
            bulk.finish_request("a write");
        }
        control.send(source.segment({}));
    }
    control.await_end();
}

void check_announcements(const Site& blank, const AnnouncementPlan& plan,
                         AnnouncementStage& stage) {
    const OpenSite site(blank);
    Buffer sink(site, plan.bytes, DAT_MEM_PRIV_ALL_FLAG);
    const Endpoint bulk(site);
    const Endpoint control(site);
    stage.sink = sink.remote();
    bulk.accept(stage.bulk);
    control.accept(stage.control);

    for (const Batch& batch : plan.batches) {
        control.receive(sink.segment({}));
        control.send(sink.segment({}));
        control.finish_receive("an announcement");
        // The last is the likeliest to be on its way.
        for (const Message& write : batch | std::views::reverse) {
            if (const auto wrong = sink.first_difference(write)) {
                fail(text("a write was announced before it was in place: byte %u of %u", *wrong,
                          write.extent.length));
            }
            sink.wipe({{write.extent}, 1});
            site.ledger.totals.operations.add();
            site.ledger.totals.bytes.add(write.extent.length);
        }
        control.finish_request("the call for a batch");
        site.ledger.totals.announcements.add();
    }
    if (const auto stray = sink.first_stray()) fail(text("a stray byte at %u", *stray));
}

}  // namespace

void play_announcements(const Site& blank, Dice dice) {
    const AnnouncementPlan plan(dice, blank.options.longest);
    const Shared<AnnouncementStage> stage;
    Child target("the target of announced writes",
                 [&] { check_announcements(blank, plan, *stage); });
    Child writer("the writer that announces", [&] { write_and_announce(blank, plan, *stage); });
    await_both(blank, target, writer);
}

}  // namespace dapple::soak
