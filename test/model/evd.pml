/*
 * How an EVD's consumer sleeps and is woken: dapl/events/, and the parts of dapl/data_path/ that
 * call it. Names are those of the code.
 *
 * The ring is reduced to what ring.pml shows of it: a push and a pop each take effect in one step.
 * No wait has a time-out, so a lost wake-up is a state in which nothing can move.
 *
 * One more poster or dequeuer may stop for ever at any step. The consumer must still get every
 * event that the others posted.
 */
#include "flaw.pml"

#define NO_LOOK_AFTER_LISTENING 1
#define LISTENING_STORED_LATE 2
#define LISTENING_LOADED_EARLY 3
#define EPOCH_READ_LATE 4
#define WAKE_KEEPS_EPOCH 5
#define QUEUE_NOT_ARMED 6
#define INTERRUPTION_NOT_RECHECKED 7
#define HELD_EVENTS_OVERTAKEN 8
#define TRIGGER_NOT_RECHECKED 9
#define LATER_SLEEP_REMOVED 10
#define SLEEPER_REMOVED_BEFORE_WAKE 11
#define ANNOUNCED_BEFORE_WAKE 12
#define LOWERED_BEFORE_LOOK 13

#define CAPACITY 2
/* The provider's events are numbered from 1. */
#define SOFTWARE 255
#define UNFINISHED 254   /* from the poster that stops, so nobody is owed it */

/* Each run tries every mixture of these. What is `local` never changes, which spares states. */
mtype = { by_evd_wait, by_cno_and_dequeue, by_cno_and_evd_wait, unwaitable, freed, undisturbed };
local mtype manner, ending;
local bool takes_dtos;
local byte most_threshold;
#define has_cno (manner != by_evd_wait)

local byte posters, deliveries, events;
local bool stopped_poster, stopped_dequeuer;

/* EventQueue */
chan ring = [CAPACITY] of { byte };
chan held = [3] of { byte };
bool held_lock;
byte spilled;

/* The adapter's completion queue. */
bool domain_lock, armed;
byte completions;

/*
 * A sleep's number and a trigger's version serve only to make a late exchange fail. In their place,
 * a set has a bit for each process whose copy is still the present one.
 */
#define ME (1 << _pid)
byte knows_sleep, knows_trigger;

/* Listeners and Waiter */
bool sleeper;
byte interruptions;
bool takes_arrivals, waitable = true, aborted;

/* Trigger::State */
#define IDLE 0
#define RAISED 1
#define ANNOUNCED 2
byte trigger;
bool cno_has_waiter;

/* Each has one sleeper, so all that matters of an epoch is whether it has moved. */
typedef EventCount { bool epoch_holds, in_futex };
EventCount evd, cno;

/* What an observer knows. */
byte taken, last_delivery;
bool reordered, stopped, finished;

inline lock(mutex) { atomic { !mutex -> mutex = true } }

inline wake_all(count) {
    count.epoch_holds = count.epoch_holds && flaw == WAKE_KEEPS_EPOCH;
    count.in_futex = false
}

inline futex_wait(count) {
    d_step { count.in_futex = count.epoch_holds; count.epoch_holds = false }
    !count.in_futex || finished
}

/* ---- EventQueue ---- */

#define has_room (len(ring) < CAPACITY)

inline move_held_to_ring() {
    do
    :: atomic { len(held) > 0 && has_room -> held ? item; ring ! item; item = 0 }
    :: !(len(held) > 0 && has_room) -> break
    od;
    spilled = len(held)
}

inline count_pending() {
    atomic { !domain_lock -> pending = completions + spilled }
    pending = pending + len(ring)
}

inline arm() { atomic { !domain_lock -> armed = takes_dtos && flaw != QUEUE_NOT_ARMED } }

/* ---- Trigger, Cno and CnoLink ---- */

inline read_trigger() { atomic { state = trigger; knows_trigger = knows_trigger | ME } }

inline forget_trigger() {
    atomic { state = IDLE; advanced = false; knows_trigger = knows_trigger & ~ME }
}

inline advance(to) {
    atomic {
        advanced = (knows_trigger & ME) != 0;
        trigger = (advanced -> to : trigger);
        knows_trigger = (advanced -> ME : knows_trigger | ME);
        state = trigger
    }
}

inline raise() {
    read_trigger();
    do
    :: state == ANNOUNCED -> break
    :: else ->
        advance((flaw == ANNOUNCED_BEFORE_WAKE -> ANNOUNCED : RAISED));
        if
        :: advanced ->
            if
            :: cno_has_waiter -> wake_all(cno)
            :: else
            fi;
            atomic { advance(ANNOUNCED); forget_trigger() }
            break
        :: else
        fi
    od;
    forget_trigger()
}

inline raise_if_allowed() {
    if
    :: trigger != ANNOUNCED ->
        if
        :: !takes_arrivals -> raise()
        :: else
        fi
    :: else
    fi
}

inline lower_if_empty() {
    read_trigger();
    do
    :: state == IDLE -> break
    :: else ->
        advance((flaw == LOWERED_BEFORE_LOOK -> IDLE : RAISED));
        if
        :: advanced ->
            arm();
            if
            :: flaw != TRIGGER_NOT_RECHECKED -> count_pending()
            :: else
            fi;
            if
            :: pending == 0 -> advance(IDLE)
            :: else -> raise_if_allowed()
            fi;
            break
        :: else
        fi
    od
}

inline match_trigger_to_events() {
    count_pending();
    if
    :: pending == 0 -> lower_if_empty()
    :: else -> raise_if_allowed()
    fi;
    atomic { pending = 0; forget_trigger() }
}

/* ---- Producers ---- */

inline load_listeners() {
    atomic { seen = sleeper; knows_sleep = knows_sleep | (seen -> ME : 0) }
}

inline remove_sleeper() {
    atomic {
        sleeper = sleeper && (knows_sleep & ME) == 0 && flaw != LATER_SLEEP_REMOVED;
        knows_sleep = knows_sleep & ~ME;
        seen = false
    }
}

inline wake_waiter() {
    if
    :: flaw == SLEEPER_REMOVED_BEFORE_WAKE -> remove_sleeper(); wake_all(evd)
    :: else -> wake_all(evd); remove_sleeper()
    fi
}

/* Evd::notify(), once it has loaded `seen`. */
inline notify() {
    if
    :: seen -> wake_waiter()
    :: !seen && has_cno -> raise_if_allowed()
    :: else
    fi
}

/* A post to a full ring is tried again. */
inline post_se(event) {
    if
    :: flaw == LISTENING_LOADED_EARLY -> load_listeners(); ring ! event
    :: else -> ring ! event; load_listeners()
    fi;
    notify()
}

proctype poster() {
    byte state;
    bool seen, advanced;
    post_se(SOFTWARE)
}

proctype stopping_poster() {
    byte state;
    bool seen, advanced;
    { post_se(UNFINISHED) } unless { stopped }
}

/* The adapter's completions and markers, or Evd::deliver(). */
proctype provider() {
    byte event, item, state;
    bool seen, advanced;
    for (event : 1 .. deliveries) {
        if
        :: takes_dtos ->
            lock(domain_lock);
            completions++;
            if
            :: armed -> load_listeners(); notify(); armed = has_cno && trigger != ANNOUNCED
            :: else
            fi;
            domain_lock = false
        :: else ->
            if
            :: atomic { (spilled == 0 || flaw == HELD_EVENTS_OVERTAKEN) && has_room -> ring ! event }
            :: !((spilled == 0 || flaw == HELD_EVENTS_OVERTAKEN) && has_room) ->
                lock(held_lock); held ! event; move_held_to_ring(); held_lock = false
            fi;
            load_listeners();
            notify()
        fi
    }
}

/* dat_evd_set_unwaitable or dat_evd_free. */
proctype interrupter() {
    bool seen;
    if
    :: ending == unwaitable -> waitable = false; interruptions++
    :: else -> aborted = true
    fi;
    load_listeners();
    if
    :: seen -> wake_waiter()
    :: else
    fi
}

/* ---- Consumers ---- */

inline take_event() {
    if
    :: spilled != 0 -> lock(held_lock); move_held_to_ring(); held_lock = false
    :: else
    fi;
    d_step {
        found = len(ring) > 0;
        if
        :: found -> ring ? item; taken = taken + (item != UNFINISHED)
        :: else
        fi;
        if
        :: found && item < UNFINISHED -> last_delivery++; forbid(reordered, item != last_delivery)
        :: else
        fi;
        item = 0
    }
    if
    :: atomic {
           takes_dtos && !found && !domain_lock ->
           found = completions > 0; completions = completions - found; taken = taken + found
       }
    :: !takes_dtos || found
    fi;
    if
    :: has_cno && (found || trigger != IDLE) -> match_trigger_to_events()
    :: else
    fi
}

#define is_interrupted (aborted || interruptions != seen_interruptions)

inline sleep_for_events() {
    evd.epoch_holds = true;
    if
    :: flaw == LISTENING_STORED_LATE -> count_pending()
    :: else
    fi;
    sleeper = true
    if
    :: is_interrupted && flaw != INTERRUPTION_NOT_RECHECKED
    :: else ->
        arm();
        if
        :: flaw == NO_LOOK_AFTER_LISTENING || flaw == LISTENING_STORED_LATE
        :: else -> count_pending()
        fi;
        evd.epoch_holds = evd.epoch_holds || flaw == EPOCH_READ_LATE;
        if
        :: pending < threshold -> futex_wait(evd)
        :: else
        fi
    fi;
    atomic { sleeper = false; knows_sleep = 0; pending = 0; evd.epoch_holds = false }
}

inline evd_wait() {
    seen_interruptions = interruptions;
    takes_arrivals = true;
    turned_out = !waitable;
    do
    :: turned_out -> break
    :: else ->
        if
        :: threshold > 1 -> count_pending()
        :: else -> pending = 1
        fi;
        if
        :: atomic { pending >= threshold -> pending = 0 }; take_event()
        :: atomic { pending < threshold -> pending = 0 }
        fi;
        if
        :: found || has_cno -> break   /* behind a CNO, the time-out is 0 */
        :: else
        fi;
        if
        :: sleep_for_events()
        :: skip   /* still spinning */
        fi;
        turned_out = is_interrupted
    od;
    takes_arrivals = false;
    if
    :: has_cno -> match_trigger_to_events()
    :: else
    fi
}

inline cno_wait() {
    cno_has_waiter = true;
    do
    :: finished -> break
    :: else ->
        cno.epoch_holds = true;
        read_trigger();
        if
        :: state == IDLE -> forget_trigger(); futex_wait(cno)
        :: else ->
            advance(IDLE);
            if
            :: advanced -> arm(); break
            :: else
            fi
        fi
    od;
    atomic { cno_has_waiter = false; cno.epoch_holds = false; forget_trigger() }
}

proctype stopping_dequeuer() {
    byte pending, item, state;
    bool found, advanced;
    { take_event() } unless { stopped }
}

/* It takes every event. If it is to be turned out, it then waits for one that never comes. */
proctype consumer() {
    byte threshold, pending, seen_interruptions, item, state;
    bool found, turned_out, advanced;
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
       :: manner == by_cno_and_dequeue -> take_event()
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
            now.stopped_poster = SETTING("STOPPED_POSTERS");
            now.stopped_dequeuer = SETTING("STOPPED_DEQUEUERS");
        };
        if
        :: takes_dtos = true
        :: takes_dtos = false
        fi;
        ending = undisturbed;
        most_threshold = 1;
        /* A dequeue is refused while there is a waiter. */
        if
        :: manner = by_cno_and_dequeue
        :: !stopped_dequeuer -> manner = by_cno_and_evd_wait
        :: !stopped_dequeuer -> manner = by_evd_wait; select (most_threshold : 1 .. CAPACITY)
        :: !stopped_dequeuer -> manner = by_evd_wait; ending = unwaitable
        :: !stopped_dequeuer -> manner = by_evd_wait; ending = freed
        fi;
        /* Once the consumer has gone, a full ring would hold a poster up for ever. */
        if
        :: ending != undisturbed -> posters = 1 - stopped_poster; deliveries = 1; run interrupter()
        :: else
        fi;
        events = posters + deliveries;
        armed = has_cno && takes_dtos && flaw != QUEUE_NOT_ARMED;
        run consumer();
        run provider();
        do
        :: posters > 0 -> posters--; run poster()
        :: else -> break
        od;
        if
        :: stopped_poster -> run stopping_poster()
        :: stopped_dequeuer -> run stopping_dequeuer()
        :: else
        fi
    }
    stopped = stopped_poster || stopped_dequeuer;
    /* A consumer whose last event went to the other dequeuer is rightly left asleep. */
    if
    :: stopped_dequeuer -> timeout && taken == events; finished = true
    :: else
    fi
}
