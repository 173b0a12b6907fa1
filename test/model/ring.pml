/*
 * ring_buffer/ring.h, with one step for each access to shared memory. Names are those of the code.
 *
 * Each cursor is one word here, which bias.pml justifies. Buffers have 1, 2 and 4 cells, and a
 * discard clears them at a stroke. An item is one word, made of its number and its producer. So if
 * the nth item taken is always the nth published, none was lost, doubled, reordered or torn.
 *
 * Lock-freedom: an attempt may fail only if another process has claimed, published, taken or
 * resized since it began. Those are finite, and the search tries every schedule, so however many
 * processes are frozen, and at whichever steps, the others complete. Nor may a frozen one make the
 * ring seem empty or full.
 *
 * A `skip` follows some labels because a jump from one atomic block to another would join the two.
 */
#include "flaw.pml"

#define NO_OVERTAKING 1
#define CLAIM_PAST_OPEN_CLAIM 2
#define STAMP_BEFORE_WORDS 3
#define STAMP_WITHOUT_EXCHANGE 4
#define TAIL_WITHOUT_EXCHANGE 5
#define HEAD_WITHOUT_EXCHANGE 6
#define COPY_AFTER_EXCHANGE 7
#define ONE_CELL_TOO_MANY 8
#define LATE_PRODUCER_IGNORED 9
#define SPARE_FREED_EARLY 10
#define SIZE_COUNTS_CLAIM 11
#define DISCARD_UNDRAINED 12
#define DISCARD_UNDER_STRAY 13
#define NO_BOUNDARY 14
#define RESIZE_WITHOUT_EXCHANGE 15
#define RESIZE_LEAVES_BIAS 16

#define ORDERS 3
#define FIRST 1
#define RESERVED 255
#define NOBODY 0

#define cursor(number, order) ((number) << 2 | (order))
#define number(cursor) ((cursor) >> 2)
#define order(cursor) ((cursor) & 3)
#define next(cursor) ((cursor) + 4)
#define cells(cursor) (1 << order(cursor))
#define order_for(capacity) ((capacity) > 2 -> 2 : (capacity) - 1)

/* Each buffer has its cells, as many spare ones, and one more for a stopped producer. */
#define CELLS 17
#define start(order) (2 * (1 << (order)) - 2 + (order))
#define cell(cursor) (start(order(cursor)) + number(cursor) % cells(cursor))
#define spare(cursor, probe) \
    (start(order(cursor)) + cells(cursor) + \
     (number(cursor) % cells(cursor) + (probe)) % (cells(cursor) + 1))

#define item(cursor) (number(cursor) << 3 | _pid)
#define awaits(cursor) (stamps[cell(cursor)] < number(cursor))
#define holds(cursor) (stamps[cell(cursor)] == number(cursor))
#define last_claim(tail) (number(boundary) + 1 >= number(tail) -> boundary : (tail) - 4)

byte tail, head, known_head = FIRST, boundary, strays, orders;
byte holder, limit;   /* who has the tail's bias, and the number at which its shortcut ends */
byte capacities[ORDERS];
byte stamps[CELLS], words[CELLS], late_writers[CELLS];
byte places[CELLS];   /* the part of a stamp that says which cell has the item */

byte producers, consumers, counters, items, resizes, most_capacity;
bool biased;

/* What an observer knows. */
byte published[6];   /* the items, by number */
byte pushed, taken;
byte unmoved;        /* a bit for each process whose attempt has seen no progress by another */
bool lost, doubled, reordered, overfull, hidden_item, held_up, miscounted;

#define begin_attempt() unmoved = unmoved | 1 << _pid
#define end_attempt() unmoved = unmoved & ~(1 << _pid)
#define undisturbed (unmoved >> _pid & 1)
#define make_progress() unmoved = unmoved & 1 << _pid

inline snapshot() {
    seen = tail;
    holder = (holder == _pid -> holder : NOBODY);
    limit = 0
}

/* These two jump, with `claim` 0, unless the claim is open. `closed_at_` only caches the answer. */
#define is_open(otherwise) \
    atomic { if :: awaits(claim) :: else -> claim = 0; goto otherwise fi }; \
    atomic { if :: number(head) <= number(claim) :: else -> claim = 0; goto otherwise fi }

#define has_open_claim(otherwise) \
    atomic { \
        claim = last_claim(seen); \
        if :: number(claim) < number(seen) :: else -> claim = 0; goto otherwise fi \
    }; \
    is_open(otherwise)

/* Reading the stamp and exchanging it are two steps. */
inline publish() {
    old = stamps[cell(claim)];
    d_step {
        won = old < number(claim) && (stamps[cell(claim)] == old || flaw == STAMP_WITHOUT_EXCHANGE);
        old = 0;
        if
        :: won ->
            stamps[cell(claim)] = number(claim);
            places[cell(claim)] = place;
            forbid(doubled, published[number(claim)] != 0);
            published[number(claim)] = item(claim);
            pushed++;
            make_progress()
        :: else
        fi
    }
}

#define is_free(spare) \
    (stamps[spare] < number(head) || flaw == SPARE_FREED_EARLY && stamps[spare] != RESERVED)

inline publish_spare() {
    d_step {
        do
        :: is_free(spare(claim, old)) -> break
        :: else -> old++; forbid(held_up, old > cells(claim))
        od;
        place = spare(claim, old);
        stamps[place] = RESERVED;
        old = 0
    }
    words[place] = item(claim);
    publish();
    d_step { stamps[place] = (won -> number(claim) : 0); place = 0 }
}

/* Ends an attempt. Every jump to `push` comes through here. */
inline start_again(failed) {
    forbid(held_up, (failed) && undisturbed);
    end_attempt();
    seen = 0; claim = 0; full_at = 0; place = 0; in_place = false; won = false;
    goto push
}

proctype producer() {
    byte seen, claim, full_at, old, place;
    bool in_place, won, was_full;
push:
    skip;
    atomic {
        /* A push that found no room is not tried again until there is some. */
        if
        :: pushed == items -> was_full = false; goto done
        :: pushed < items && (!was_full || pushed - taken < capacities[order(tail)])
        fi;
        was_full = false;
        begin_attempt();
        if
        :: holder == _pid && number(tail) < limit && number(tail) <= items ->
            /* try_push() */
            forbid(overfull, number(tail) - number(head) >= capacities[order(tail)]);
            claim = tail;
            tail = next(tail);
            make_progress();
            goto fill
        :: else -> snapshot()
        fi
    }
    has_open_claim(look_for_room);
    atomic {
        if
        :: flaw == NO_OVERTAKING -> start_again(true)
        :: flaw == CLAIM_PAST_OPEN_CLAIM -> claim = 0; goto look_for_room
        :: else -> seen = 0; strays++   /* overtake() */
        fi
    }
    is_open(give_up);
    late_writers[cell(claim)]++;
    publish_spare();
    atomic {
        if
        :: won -> start_again(false)
        :: else -> late_writers[cell(claim)]--
        fi
    }
give_up:
    skip;
    atomic { strays--; start_again(true) }

look_for_room:
    skip;
    atomic {
        if
        :: number(seen) > items -> start_again(false)
        :: else -> full_at = capacities[order(seen)] + (flaw == ONE_CELL_TOO_MANY)
        fi
    }
    if
    :: atomic { number(seen) < known_head + full_at -> full_at = known_head + full_at }
    :: atomic {
           number(seen) >= known_head + full_at ->
           old = number(head);
           forbid(held_up, number(seen) >= old + full_at && pushed - taken < full_at)
       }
       atomic {
           known_head = old;
           full_at = old + full_at;
           old = 0;
           if
           :: number(seen) >= full_at -> was_full = true; start_again(false)
           :: else
           fi
       }
    fi;
    d_step {
        in_place = strays == 0 || late_writers[cell(seen)] == 0 || flaw == LATE_PRODUCER_IGNORED;
        full_at = (holder == _pid -> full_at : 0)   /* for a shortcut */
    }
    atomic {
        if
        :: tail == seen && (holder == NOBODY || holder == _pid) || flaw == TAIL_WITHOUT_EXCHANGE
        :: else -> start_again(true)
        fi;
        claim = seen;
        tail = next(seen);
        seen = 0;
        make_progress();
        holder = (biased -> _pid : NOBODY);
        if
        :: in_place -> in_place = false; goto fill
        :: else
        fi
    }
    /* fill_spare() */
    strays++;
    publish_spare();
    strays--;
    goto judge;

fill:
    skip;
    d_step {
        place = cell(claim);
        words[place] = (flaw == STAMP_BEFORE_WORDS -> words[place] : item(claim))
    }
    publish();
    if
    :: flaw == STAMP_BEFORE_WORDS -> words[place] = item(claim)
    :: else
    fi;
judge:
    atomic {
        if
        :: won && full_at != 0 && holder == _pid ->
            /* open_shortcut(). The end of a lap is left out: cell() wraps by itself. */
            do
            :: claim = next(claim);
               if
               :: number(claim) < full_at && late_writers[cell(claim)] == 0
               :: else -> break
               fi
            od;
            limit = number(claim);
            start_again(false)
        :: won && (full_at == 0 || holder != _pid) -> start_again(false)
        :: !won -> late_writers[cell(claim)]--   /* give_way() */
        fi
    }
    atomic { strays--; start_again(true) }
done:
}

inline look_from_head() {
    seen = head;
    found = seen;
    place = 0;
    was_ready = pushed > taken
}

proctype consumer() {
    byte seen, found, rest, place, copy;
    bool was_ready, awaited;

    atomic { look_from_head() }
look:
    skip;
    atomic {
        if
        :: number(seen) > items -> seen = 0; found = 0; goto done
        :: number(seen) <= items && holds(found) -> place = places[cell(found)]; goto take
        :: else -> awaited = awaits(found)
        fi
    }
    atomic {
        if
        :: number(found) > number(boundary) + 1 ->
            forbid(hidden_item, awaited && was_ready);   /* pop() looks no further */
            awaited = false;
            goto nothing
        :: else -> awaited = false
        fi
    }
    rest = orders;
    do
    :: atomic {
           rest != 0 ->
           found = cursor(number(found), (rest & 1 -> 0 : (rest & 2 -> 1 : 2)));
           if
           :: holds(found) -> place = places[cell(found)]; rest = 0; goto take
           :: else -> rest = rest & (rest - 1)
           fi
       }
    :: else -> break
    od;
nothing:
    skip;
    atomic {
        /* A pop() may come back empty only if no finished push was waiting when it began. */
        forbid(hidden_item, head == seen && was_ready);
        look_from_head()
    }
    goto look;

take:
    copy = words[place];
    atomic {
        /* This fails only if another has taken an item. */
        if
        :: head == seen || flaw == HEAD_WITHOUT_EXCHANGE ->
            head = next(found);
            forbid(doubled, number(found) <= taken);
            taken++;
            seen = taken;
            make_progress()
        :: else -> copy = 0; look_from_head(); goto look
        fi;
        if
        :: flaw != COPY_AFTER_EXCHANGE -> goto judge
        :: else
        fi
    }
    atomic {
        copy = words[place];
judge:
        forbid(reordered, copy >> 3 > seen);
        forbid(lost, copy != published[seen]);
        copy = 0;
        look_from_head();
        goto look
    }
done:
}

/* In place of consumers, where the producers are of interest: a whole pop() in one step. */
proctype swift_consumer() {
    byte found;
    do
    :: d_step {
           pushed > taken ->
           found = head;
           if
           :: !holds(found) && number(found) <= number(boundary) + 1 ->
               found = cursor(number(head), 0);
               do
               :: !holds(found) && order(found) + 1 < ORDERS -> found++
               :: else -> break
               od
           :: else
           fi;
           forbid(hidden_item, !holds(found));
           taken++;
           forbid(lost, words[places[cell(found)]] != published[taken]);
           head = next(found);
           found = 0;
           make_progress()
       }
    :: taken == items -> break
    od
}

/* One call of size(). It must count every finished push, and no other. */
proctype counter() {
    byte seen, claim, before;
    atomic { seen = tail; before = pushed }
    has_open_claim(count);
count:
    skip;
    atomic {
        seen = number(seen) - FIRST - (claim != 0 && flaw != SIZE_COUNTS_CLAIM);
        forbid(miscounted, seen < before || seen > pushed);
        seen = 0; claim = 0; before = 0
    }
}

inline discard_drained_buffers() {
    if
    :: number(head) <= number(boundary) && flaw != DISCARD_UNDRAINED
    :: else ->
        if
        :: strays != 0 && flaw != DISCARD_UNDER_STRAY
        :: else ->
            d_step {
                for (i : 0 .. CELLS - 1) {
                    if
                    :: i < start(order(tail)) || i >= start(order(tail) + 1) ->
                        stamps[i] = 0; words[i] = 0; places[i] = 0; late_writers[i] = 0
                    :: else
                    fi
                }
                i = 0
            }
        fi
    fi
}

inline resizers_snapshot() {
    if
    :: flaw == RESIZE_LEAVES_BIAS -> seen = tail
    :: else -> snapshot()
    fi
}

proctype resizer() {
    byte capacity, seen, i;
resize:
    skip;
    atomic {
        seen = 0; capacity = 0;
        end_attempt();
        if
        :: resizes == 0 -> goto done
        :: else -> resizes--
        fi;
        select (capacity : 1 .. most_capacity);
        seen = tail
    }
    atomic {
        if
        :: number(seen) > number(head) + capacity -> goto resize
        :: else -> seen = 0
        fi
    }
    /* prepare(). Nobody reads a buffer's capacity until the tail has named it. */
    d_step {
        orders = orders | 1 << order_for(capacity);
        capacities[order_for(capacity)] = capacity
    }
    atomic {
        resizers_snapshot();
        if
        :: order_for(capacity) == order(seen) -> goto resize
        :: else -> seen = 0
        fi
    }
    discard_drained_buffers();
move_tail:
    atomic { begin_attempt(); resizers_snapshot() }
    if
    :: number(seen) > number(head) + capacity -> goto resize
    :: else
    fi;
    boundary = (flaw == NO_BOUNDARY -> boundary : last_claim(seen));
    atomic {
        if
        :: tail == seen || flaw == RESIZE_WITHOUT_EXCHANGE ->
            tail = cursor(number(seen), order_for(capacity));
            forbid(overfull, number(tail) - number(head) > capacity);
            seen = 0; capacity = 0;
            make_progress();
            end_attempt()
        :: else -> forbid(held_up, undisturbed); goto move_tail
        fi
    }
    discard_drained_buffers();
    goto resize;
done:
}

init {
    byte capacity, i;
    atomic {
        c_code {
            now.flaw = SETTING("FLAW");
            now.producers = SETTING("PRODUCERS");
            now.consumers = SETTING("CONSUMERS");
            now.counters = SETTING("COUNTERS");
            now.items = SETTING("ITEMS");
            now.resizes = SETTING("RESIZES");
            now.most_capacity = SETTING("MOST_CAPACITY");
            now.biased = SETTING("BIASED");
        };
        select (capacity : 1 .. most_capacity);
        capacities[order_for(capacity)] = capacity;
        orders = 1 << order_for(capacity);
        tail = cursor(FIRST, order_for(capacity));
        head = tail;
        capacity = 0;
        holder = (biased -> 2 : NOBODY);   /* the first producer */
        run resizer();
        for (i : 1 .. producers) { run producer() }
        for (i : 1 .. consumers) { run consumer() }
        for (i : 1 .. (consumers == 0)) { run swift_consumer() }
        for (i : 1 .. counters) { run counter() }
    }
    _nr_pr == 1;
    forbid(lost, taken != items || strays != 0)
}
