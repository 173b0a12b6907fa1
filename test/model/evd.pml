/*
 * How an EVD's consumer sleeps and is woken: dapl/evd_data_path.cc, dapl/sleepers.h, and the parts
 * of dapl/evd.cc and dapl/cno.cc that they call. Names are those of the code.
 *
 * The ring is reduced to what ring.pml shows of it: an item is claimed, then stamped, and taken in
 * order. No wait has a time-out, so a lost wake-up is a state in which nothing can move.
 */
#include "flaw.pml"

#define NO_LOOK_AFTER_LISTENING 1
#define LISTENING_STORED_LATE 2
#define LISTENING_LOADED_EARLY 3
#define TICKET_TAKEN_LATE 4
#define WAKE_KEEPS_TICKET 5
#define QUEUE_NOT_ARMED 6
#define INTERRUPTION_NOT_RECHECKED 7
#define HELD_EVENTS_OVERTAKEN 8
#define TRIGGER_NOT_RECHECKED 9
#define UNSTAMPED_EVENT_IGNORED 10

#define CAPACITY 2
#define SOFTWARE 255   /* the provider's events are numbered from 1 */

/* Each run tries every mixture of these. */
mtype = { by_evd_wait, by_cno_and_dequeue, by_cno_and_evd_wait, unwaitable, freed, undisturbed };
mtype manner, ending;
bool takes_dtos;
byte most_threshold;
#define has_cno (manner != by_evd_wait)

byte posters, deliveries, events;

bool mutex;
inline lock() { atomic { !mutex -> mutex = true } }
inline unlock() { mutex = false }

byte tail, head, stamped, cells[CAPACITY];
chan held = [3] of { byte };
byte spilled;
byte completions;
bool armed;

bool listening, asleep, triggered, waiter_takes_arrivals, waitable = true, aborted;
byte interruptions;

/* There is one sleeper, so all that matters of `wakeups` is whether it still equals the ticket. */
typedef Sleepers { bool waiters, ticket_holds, in_futex };
Sleepers evd, cno;

/* What an observer knows. */
byte taken, last_delivery;
bool reordered;

inline wake(sleepers) {
    sleepers.ticket_holds = sleepers.ticket_holds && flaw == WAKE_KEEPS_TICKET;
    if
    :: sleepers.waiters -> sleepers.in_futex = false
    :: else
    fi
}

inline futex_wait(sleepers) {
    d_step { sleepers.in_futex = sleepers.ticket_holds; sleepers.ticket_holds = false }
    !sleepers.in_futex
}

/* ---- Under the mutex ---- */

#define wants_cno_trigger (has_cno && !triggered)

inline update_listening() {
    d_step {
        listening = asleep || wants_cno_trigger;
        armed = armed || (takes_dtos && listening && flaw != QUEUE_NOT_ARMED)
    }
}

inline trigger_if_wanted() {
    if
    :: !waiter_takes_arrivals && wants_cno_trigger -> triggered = true; wake(cno)
    :: else
    fi
}

inline clear_trigger() {
    if
    :: atomic { triggered -> triggered = false }; update_listening()
    :: else
    fi
}

inline notify() {
    if
    :: atomic { asleep -> asleep = false }; wake(evd)
    :: else -> trigger_if_wanted()
    fi;
    update_listening()
}

#define has_room (tail - head < CAPACITY)
inline claim(event) { slot = tail; tail++; cells[slot % CAPACITY] = event }
inline stamp() { d_step { stamped = stamped | 1 << slot; slot = 0 } }

inline move_held_to_ring() {
    do
    :: atomic { len(held) > 0 && has_room -> held ? moved; claim(moved); moved = 0 }; stamp()
    :: !(len(held) > 0 && has_room) -> break
    od;
    spilled = len(held)
}

/* ---- Producers ---- */

/*
 * post_software_event(). The stamp is a plain store, so it may still be in the processor's store
 * buffer when `listening` is loaded. A post to a full ring is tried again.
 */
proctype poster() {
    byte slot;
    bool heard;
    if
    :: flaw == LISTENING_LOADED_EARLY ->
        heard = listening; atomic { has_room -> claim(SOFTWARE) }; stamp()
    :: atomic { flaw != LISTENING_LOADED_EARLY && has_room -> claim(SOFTWARE) };
        if
        :: stamp(); heard = listening
        :: heard = listening; stamp()
        fi
    fi;
    if
    :: heard -> lock(); notify(); unlock()
    :: else
    fi
}

/* The adapter's completions and markers, or Evd::deliver(). */
proctype provider() {
    byte event, slot, moved;
    for (event : 1 .. deliveries) {
        lock();
        if
        :: takes_dtos ->
            completions++;
            if
            :: atomic { armed -> armed = false }; notify()
            :: else
            fi
        :: else ->
            if
            :: atomic {
                   (len(held) == 0 || flaw == HELD_EVENTS_OVERTAKEN) && has_room -> claim(event)
               }
               stamp()
            :: !((len(held) == 0 || flaw == HELD_EVENTS_OVERTAKEN) && has_room) ->
                held ! event; move_held_to_ring()
            fi;
            notify()
        fi;
        unlock()
    }
}

/* dat_evd_set_unwaitable or dat_evd_free. */
proctype interrupter() {
    lock();
    if
    :: ending == unwaitable -> waitable = false; interruptions++
    :: else -> aborted = true
    fi;
    wake(evd);
    unlock()
}

/* ---- The consumer ---- */

/* Only this thread moves the head. */
inline count_pending() {
    pending = tail - head;
    if
    :: atomic { takes_dtos && !mutex -> pending = pending + completions }
    :: atomic { !takes_dtos -> pending = pending + spilled }
    fi
}

inline match_trigger_to_events() {
    count_pending();
    if
    :: (pending != 0) == triggered
    :: else ->
        if
        :: pending == 0 ->
            lock(); clear_trigger(); unlock();
            if
            :: flaw != TRIGGER_NOT_RECHECKED -> count_pending()
            :: else
            fi
        :: else
        fi;
        if
        :: pending != 0 -> lock(); trigger_if_wanted(); update_listening(); unlock()
        :: else
        fi
    fi;
    pending = 0
}

inline take() {
    if
    :: spilled != 0 -> lock(); move_held_to_ring(); unlock()
    :: else
    fi;
    d_step {
        found = stamped >> head & 1;
        if
        :: found && cells[head % CAPACITY] != SOFTWARE ->
            last_delivery++;
            forbid(reordered, cells[head % CAPACITY] != last_delivery)
        :: else
        fi;
        cells[head % CAPACITY] = (found -> 0 : cells[head % CAPACITY]);
        head = head + found
    }
    if
    :: atomic {
           takes_dtos && !found && !mutex -> found = completions > 0; completions = completions - found
       }
    :: !takes_dtos || found
    fi;
    taken = taken + found;
    if
    :: has_cno && (found || triggered || (tail != head && flaw != UNSTAMPED_EVENT_IGNORED)) ->
        match_trigger_to_events()
    :: else
    fi
}

inline take_when() {
    if
    :: threshold > 1 -> count_pending()
    :: else -> pending = 1
    fi;
    if
    :: atomic { pending >= threshold -> pending = 0 }; take()
    :: atomic { pending < threshold -> pending = 0; found = false }
    fi
}

#define is_disturbed (aborted || interruptions != seen_interruptions)

inline sleep() {
    lock();
    if
    :: is_disturbed && flaw != INTERRUPTION_NOT_RECHECKED -> unlock()
    :: else ->
        d_step { evd.ticket_holds = true; asleep = true }
        if
        :: flaw == LISTENING_STORED_LATE -> pending = tail - head + completions + spilled
        :: else
        fi;
        update_listening();
        unlock();
        if
        :: flaw == NO_LOOK_AFTER_LISTENING || flaw == LISTENING_STORED_LATE
        :: else -> count_pending()
        fi;
        evd.ticket_holds = evd.ticket_holds || flaw == TICKET_TAKEN_LATE;
        if
        :: atomic { pending < threshold -> pending = 0 }; futex_wait(evd)
        :: atomic { pending >= threshold -> pending = 0; evd.ticket_holds = false }
        fi;
        lock();
        if
        :: atomic { asleep -> asleep = false }; update_listening()
        :: else
        fi;
        unlock()
    fi
}

inline evd_wait() {
    evd.waiters = true;
    waiter_takes_arrivals = true;
    seen_interruptions = interruptions;
    turned_out = !waitable;
    do
    :: turned_out -> break
    :: else ->
        take_when();
        if
        :: found || has_cno -> break   /* behind a CNO, the time-out is 0 */
        :: else
        fi;
        if
        :: sleep()
        :: skip   /* still spinning */
        fi;
        turned_out = is_disturbed
    od;
    waiter_takes_arrivals = false;
    if
    :: has_cno -> match_trigger_to_events()
    :: else
    fi;
    evd.waiters = false
}

inline cno_wait() {
    cno.waiters = true;
    lock();
    do
    :: triggered -> clear_trigger(); break
    :: else -> cno.ticket_holds = true; unlock(); futex_wait(cno); lock()
    od;
    unlock();
    cno.waiters = false
}

/* It takes every event. If it is to be turned out, it then waits for one that never comes. */
proctype consumer() {
    byte threshold, pending, seen_interruptions, slot, moved;
    bool found, turned_out;
    do
    :: atomic {
           !turned_out && (taken < events || ending != undisturbed) ->
           found = false;
           threshold = (events - taken >= most_threshold -> most_threshold : 1)
       }
       if
       :: has_cno -> cno_wait()
       :: else
       fi;
       if
       :: manner == by_cno_and_dequeue -> take()
       :: else -> evd_wait()
       fi
    :: turned_out || (taken == events && ending == undisturbed) -> break
    od
}

init {
    atomic {
        c_code {
            now.flaw = SETTING("FLAW");
            now.posters = SETTING("POSTERS");
            now.deliveries = SETTING("DELIVERIES");
        };
        if
        :: takes_dtos = true
        :: takes_dtos = false
        fi;
        ending = undisturbed;
        most_threshold = 1;
        if
        :: manner = by_evd_wait; select (most_threshold : 1 .. CAPACITY)
        :: manner = by_evd_wait; ending = unwaitable
        :: manner = by_evd_wait; ending = freed
        :: manner = by_cno_and_dequeue
        :: manner = by_cno_and_evd_wait
        fi;
        /* Once the consumer has gone, a full ring would hold a poster up for ever. */
        if
        :: ending != undisturbed -> posters = 1; deliveries = 1; run interrupter()
        :: else
        fi;
        events = posters + deliveries;
        update_listening();
        run consumer();
        run provider();
        do
        :: posters > 0 -> posters--; run poster()
        :: else -> break
        od
    }
}
