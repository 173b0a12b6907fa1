/*
 * ring_buffer/ring.h, with one step for each access to shared memory. Names are those of the code.
 *
 * Buffers have 1, 2 and 4 cells, and a discard clears them at a stroke. An item is one word, whose
 * value is the number that its producer claimed. So if the nth item taken is always n, none was
 * lost, doubled, reordered or half written.
 *
 * A `skip` follows some labels because a jump from one atomic block to another would join the two.
 */
#include "flaw.pml"

#define STAMP_BEFORE_WORDS 1
#define TAIL_WITHOUT_EXCHANGE 2
#define HEAD_WITHOUT_EXCHANGE 3
#define COPY_AFTER_EXCHANGE 4
#define ONE_CELL_TOO_MANY 5
#define DISCARD_UNDRAINED 6
#define NEVER_UNSETTLED 7
#define RESIZE_WITHOUT_EXCHANGE 8

#define ORDERS 3
#define FIRST 1
#define UNSETTLED 255

#define cursor(number, order) ((number) << 2 | (order))
#define number(cursor) ((cursor) >> 2)
#define order(cursor) ((cursor) & 3)
#define next(cursor) ((cursor) + 4)
#define cell(cursor) ((1 << order(cursor)) - 1 + (number(cursor) & ((1 << order(cursor)) - 1)))
#define holds(cursor) (stamps[cell(cursor)] == number(cursor))
#define order_for(capacity) ((capacity) > 2 -> 2 : (capacity) - 1)

byte tail, head, known_head = FIRST, settled, orders;
byte capacities[ORDERS];
byte stamps[7], words[7];

byte producers, consumers, items, resizes, most_capacity;

/* What an observer knows. */
byte pushed;   /* a bit for each number whose push has finished */
byte taken;
bool lost, doubled, reordered, overfull;

/* Each turn of the loop is a push(). One that finds no room is tried again. */
proctype producer() {
    byte claimed, capacity, seen_head;
push:
    claimed = tail;
retry:
    skip;
    atomic {
        if
        :: number(claimed) > items -> claimed = 0; goto done
        :: else -> capacity = capacities[order(claimed)] + (flaw == ONE_CELL_TOO_MANY)
        fi
    }
    if
    :: number(claimed) < known_head + capacity
    :: else ->
        seen_head = number(head);
        atomic {
            known_head = seen_head;
            if
            :: number(claimed) < seen_head + capacity -> seen_head = 0
            :: else -> claimed = 0; capacity = 0; seen_head = 0; goto push
            fi
        }
    fi;
    atomic {
        capacity = 0;
        if
        :: tail == claimed || flaw == TAIL_WITHOUT_EXCHANGE -> tail = next(claimed)
        :: else -> claimed = tail; goto retry
        fi
    }
    if
    :: atomic { flaw != STAMP_BEFORE_WORDS -> words[cell(claimed)] = number(claimed) }
    :: atomic { flaw == STAMP_BEFORE_WORDS -> stamps[cell(claimed)] = number(claimed) }
    fi;
    d_step {
        if
        :: flaw != STAMP_BEFORE_WORDS -> stamps[cell(claimed)] = number(claimed)
        :: else -> words[cell(claimed)] = number(claimed)
        fi;
        forbid(doubled, pushed >> number(claimed) & 1);
        pushed = pushed | 1 << number(claimed);
        claimed = 0
    }
    goto push;
done:
}

/* A pop() may come back empty only if the oldest item's push had not finished when it looked. */
inline look_from_head() {
    seen = head;
    found = seen;
    was_ready = pushed >> number(seen) & 1
}

proctype consumer() {
    byte seen, found, rest, item;
    bool was_ready;

    atomic { look_from_head() }
look:
    skip;
    atomic {
        if
        :: number(seen) > items -> seen = 0; found = 0; goto done
        :: number(seen) <= items && holds(found) -> goto try_take
        :: else
        fi
    }
    /* find_after_resize() */
    if
    :: number(found) > settled -> goto nothing
    :: else
    fi;
    rest = orders;
    do
    :: atomic {
           rest != 0 ->
           found = cursor(number(found), (rest & 1 -> 0 : (rest & 2 -> 1 : 2)));
           rest = (holds(found) -> 0 : rest & (rest - 1))
       }
    :: else -> break
    od;
    if
    :: holds(found) -> goto try_take
    :: else
    fi;
nothing:
    atomic {
        forbid(lost, head == seen && was_ready);
        look_from_head()
    }
    goto look;

try_take:
    item = words[cell(found)];
    atomic {
        if
        :: head == seen || flaw == HEAD_WITHOUT_EXCHANGE ->
            head = next(found);
            forbid(doubled, number(found) <= taken);
            taken++;
            seen = taken
        :: else -> item = 0; look_from_head(); goto look
        fi;
        if
        :: flaw != COPY_AFTER_EXCHANGE -> goto judge
        :: else
        fi
    }
    atomic {
        item = words[cell(found)];
judge:
        forbid(lost, item < seen);
        forbid(reordered, item > seen);
        item = 0;
        look_from_head();
        goto look
    }
done:
}

inline discard_drained_buffers() {
    if
    :: number(head) < settled && flaw != DISCARD_UNDRAINED
    :: else ->
        atomic {
            for (i : 0 .. 6) {
                if
                :: (i > 2 -> 2 : i > 0) != order(tail) -> stamps[i] = 0; words[i] = 0
                :: else
                fi
            }
            i = 0
        }
    fi
}

proctype resizer() {
    byte capacity, seen_head, seen, before, i;
resize:
    skip;
    atomic {
        seen = 0; before = 0; capacity = 0; seen_head = 0;
        if
        :: resizes == 0 -> goto done
        :: else -> resizes--
        fi;
        select (capacity : 1 .. most_capacity);
        seen_head = number(head)
    }
    atomic {
        if
        :: number(tail) - seen_head > capacity -> goto resize
        :: else -> seen_head = 0
        fi
    }
    orders = orders | 1 << order_for(capacity);
    d_step { before = settled; seen = tail }   /* nobody else writes `settled` */
    atomic {
        capacities[order_for(capacity)] = capacity;
        if
        :: order_for(capacity) == order(seen) -> goto resize
        :: else
        fi
    }
    discard_drained_buffers();
    settled = (flaw == NEVER_UNSETTLED -> settled : UNSETTLED);
exchange:
    if
    :: number(seen) > number(head) + capacity -> settled = before; goto resize
    :: else
    fi;
    atomic {
        if
        :: tail == seen || flaw == RESIZE_WITHOUT_EXCHANGE ->
            tail = cursor(number(seen), order_for(capacity));
            forbid(overfull, number(tail) - number(head) > capacity)
        :: else -> seen = tail; goto exchange
        fi
    }
    d_step { settled = number(seen); seen = 0; before = 0; capacity = 0 }
    discard_drained_buffers();
    goto resize;
done:
}

init {
    byte capacity;
    atomic {
        c_code {
            now.flaw = SETTING("FLAW");
            now.producers = SETTING("PRODUCERS");
            now.consumers = SETTING("CONSUMERS");
            now.items = SETTING("ITEMS");
            now.resizes = SETTING("RESIZES");
            now.most_capacity = SETTING("MOST_CAPACITY");
        };
        select (capacity : 1 .. most_capacity);
        capacities[order_for(capacity)] = capacity;
        orders = 1 << order_for(capacity);
        tail = cursor(FIRST, order_for(capacity));
        head = tail;
        capacity = 0;
        run resizer();
        do
        :: producers > 0 -> producers--; run producer()
        :: producers == 0 && consumers > 0 -> consumers--; run consumer()
        :: else -> break
        od
    }
    _nr_pr == 1;
    forbid(lost, taken != items)
}
