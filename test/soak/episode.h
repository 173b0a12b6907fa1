#pragma once

#include "test/soak/child.h"
#include "test/soak/site.h"

// An episode is a short life of new processes, for what a worker could not do and live on, or
// what needs two connections. They derive their parts from the same dice.
//
// These run in a process that makes no DAT call, so that it can fork. They throw if any fails.
namespace dapple::soak {

// One writes on one connection, takes the completion, and announces the data on another, as Open
// MPI does. The data must be in place when the announcement arrives.
void play_announcements(const Site& blank, Dice dice);

// One sends and exits at its last completion, while the other is still answering it. Every message
// must be received, however late its receive is posted.
void play_exit(const Site& blank, Dice dice);

// One execs while the other, stopped or running, writes and reads its memory. The new program maps
// the same addresses. No byte may land there or be read from there.
void play_exec(const Site& blank, Dice dice);

// Threads of one process keep connections of their own busy. Their progress domains are separate,
// or joined by an EVD or an SRQ. Another thread joins and parts them with further endpoints, and
// registers, binds and revokes. Nothing may be lost, doubled, reordered or damaged.
void play_domains(const Site& blank, Dice dice);

// Several send tagged messages to one, and one of them may exit midway. A thread for each takes
// some by their tags, and another takes the rest from the group. Each must come once, and in MPI's
// order.
void play_tags(const Site& blank, Dice dice);

// The new program of play_exec(), which is this one with the two arguments kSuccessorFlag and
// `stage_fd`. It returns the exit status.
inline constexpr char kSuccessorFlag[] = "--successor";
int play_successor(const char* stage_fd);

// It waits longer than they do, since they can say more.
inline void await_both(const Site& site, Child& one, Child& other) {
    await("an episode to end", 3 * site.options.patience, [&] {
        const bool one_has_finished = one.has_finished();
        return other.has_finished() && one_has_finished;
    });
}

}  // namespace dapple::soak
