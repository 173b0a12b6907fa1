/*
 * ring_buffer/biased_cursor.h, with one step for each access to shared memory. Names are those of
 * the code.
 *
 * Each thread adds 1 to the cursor some number of times, and may take the bias after any change. If
 * each value is reached by exactly one change, the cursor is as good as one atomic word. The
 * holder's store waits in a store buffer until it drains, its thread makes an exchange, or another
 * thread calls membarrier.
 *
 * Lock-freedom is checked as in ring.pml: an attempt may fail only if another thread has changed
 * `word` or a seat since it began, so a frozen thread holds up nobody.
 */
#include "flaw.pml"

#define WITHDRAWER_AWAITED 1
#define NO_MEMBARRIER 2
#define HOLDER_ASSUMES_FAILURE 3
#define GRANT_RECURS 4
#define LOAD_NOT_RECHECKED 5

#define SEATS 4   /* by process number */
#define GRANTED 1
#define WITHDRAWN 2

#define grant(serial, seat) ((serial) << 4 | (seat) << 2 | GRANTED)
#define seat_of(word) ((word) >> 2 & 3)
#define own_cursor (buffered[_pid] != 0 -> buffered[_pid] : cursors[_pid])

byte word;   /* cursors go up in twos */
byte cursors[SEATS], grants[SEATS], seals[SEATS];
byte buffered[SEATS];   /* a store to the seat's cursor that others cannot see yet, or 0 */

byte threads, changes, readers;

/* What an observer knows. */
short reached;   /* a bit for each value that a change has reported */
byte loaded;     /* the greatest that load() has given */
byte unmoved;    /* a bit for each thread whose attempt has seen no progress by another */
bool lost, doubled, held_up;

#define make_progress() unmoved = unmoved & 1 << _pid

inline drain(seat) {
    cursors[seat] = (buffered[seat] != 0 -> buffered[seat] : cursors[seat]);
    buffered[seat] = 0
}

/* Leaves the result in `last`. */
inline seal(seat, grant, cursor) {
    seals[seat] = (seals[seat] == (grant) -> cursor : seals[seat]);
    last = seals[seat]
}

inline finish_withdrawal() {
    last = seals[seat_of(seen)];
    if
    :: last == seen - WITHDRAWN ->
        d_step {
            if
            :: flaw != NO_MEMBARRIER -> drain(seat_of(seen))
            :: else
            fi
        }
        last = cursors[seat_of(seen)];
        d_step { seal(seat_of(seen), seen - WITHDRAWN, last) }
    :: else
    fi;
    d_step {
        if
        :: word == seen -> word = last; forbid(lost, last < loaded); unmoved = 0
        :: else
        fi;
        seen = 0; last = 0
    }
}

proctype changer() {
    byte left = changes, seen, last, value;
    bool has_shortcut;
attempt:
    skip;
    atomic {
        seen = 0; last = 0; value = 0;
        unmoved = unmoved | 1 << _pid;
        if
        :: left == 0 -> unmoved = unmoved & ~(1 << _pid); has_shortcut = false; goto done
        :: left > 0 && has_shortcut -> goto store
        :: left > 0 -> has_shortcut = false; seen = word   /* snapshot() */
        fi
    }
    if
    :: !(seen & GRANTED) ->
        atomic {
            drain(_pid);
            if
            :: word == seen -> value = seen + 2; word = value; seen = 0; make_progress()
            :: else -> goto retry
            fi
        }
        if
        :: true
        :: true ->
            /* take_bias() */
            d_step {
                grants[_pid] = grant((flaw == GRANT_RECURS -> 0 : (grants[_pid] >> 4) + 1), _pid);
                cursors[_pid] = value
            }
            seals[_pid] = grants[_pid];
            d_step { word = (word == value -> grants[_pid] : word); make_progress() }
        fi;
        goto changed
    :: seen == grant(seen >> 4, _pid) -> goto store
    :: (seen & 3) == GRANTED && seat_of(seen) != _pid ->
        /* withdraw() */
        atomic {
            drain(_pid);
            if
            :: word == seen -> seen = seen + WITHDRAWN; word = seen; make_progress()
            :: else -> goto retry
            fi
        }
    :: (seen & 3) == GRANTED + WITHDRAWN && flaw == WITHDRAWER_AWAITED -> goto retry
    :: (seen & 3) == GRANTED + WITHDRAWN && flaw != WITHDRAWER_AWAITED
    fi;
    finish_withdrawal();
    goto retry;

store:
    skip;
    /* An earlier store may have drained by now, or be merged with this one. */
    atomic { seen = 0; value = own_cursor + 2; buffered[_pid] = value }
    if
    :: word == grants[_pid]
    :: else ->
        atomic {
            drain(_pid);
            seal(_pid, grants[_pid], value);
            if
            :: last == value && flaw != HOLDER_ASSUMES_FAILURE -> last = 0
            :: else -> has_shortcut = false; goto attempt   /* the bias is gone: that is progress */
            fi
        }
    fi;
    has_shortcut = true;
changed:
    atomic {
        forbid(doubled, reached >> value / 2 & 1);
        reached = reached | 1 << value / 2;
        left--;
        goto attempt
    }
retry:
    atomic { forbid(held_up, unmoved >> _pid & 1); goto attempt }
done:
}

/* One call of load(), which must never give a value that is then taken back. */
proctype reader() {
    byte seen, last;
    do
    :: seen = word;
       if
       :: !(seen & GRANTED) -> break
       :: (seen & 3) == GRANTED + WITHDRAWN -> finish_withdrawal()
       :: else ->
           last = cursors[seat_of(seen)];
           atomic {
               if
               :: word == seen || flaw == LOAD_NOT_RECHECKED ->
                   loaded = last;
                   forbid(lost, !(word & GRANTED) && word < last);
                   break
               :: else -> seen = 0; last = 0
               fi
           }
       fi
    od;
    atomic { seen = 0; last = 0 }
}

proctype store_buffers() {
end:
    do
    :: d_step { buffered[1] != 0 -> drain(1) }
    :: d_step { buffered[2] != 0 -> drain(2) }
    :: d_step { buffered[3] != 0 -> drain(3) }
    od
}

init {
    byte i;
    atomic {
        c_code {
            now.flaw = SETTING("FLAW");
            now.threads = SETTING("THREADS");
            now.changes = SETTING("CHANGES");
            now.readers = SETTING("READERS");
        };
        for (i : 1 .. threads) { run changer() }
        for (i : 1 .. readers) { run reader() }
        run store_buffers()
    }
    timeout;
    forbid(lost, reached != (2 << threads * changes) - 2)
}
