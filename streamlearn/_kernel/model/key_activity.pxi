# KeyActivity: finds the key that has been idle longest.

@cython.final
cdef class KeyActivity:
    """The keys are sorted by their last use only now and then. One that has been used since is
    passed over, as it is less idle than all the others that remain from that sort.
    """

    cdef double[::1] last_used  # By key: the count of uses of any key, at its latest.
    cdef Py_ssize_t n_keys
    cdef double clock, sorted_at
    cdef const Py_ssize_t[::1] order
    cdef Py_ssize_t position  # In `order`.

    def __init__(self):
        self.last_used, self.order = np.zeros(1), np.zeros(0, np.intp)

    def add(self):
        if self.n_keys == self.last_used.shape[0]:
            self.last_used = np.pad(self.last_used, (0, self.n_keys))
        self.n_keys += 1

    cdef inline void touch(self, Py_ssize_t key) noexcept nogil:
        self.clock += 1
        self.last_used[key] = self.clock

    def idlest(self, PendingLabels pending):
        """Return its index, or −1 if there is none. A key that waits for a label is in use."""
        cdef Py_ssize_t key
        if pending is not None and pending.n_waiting_keys >= self.n_keys:
            return -1
        while True:
            if self.position == self.order.shape[0]:
                self.order, self.position, self.sorted_at = np.argsort(self.state(), kind="stable"), 0, self.clock
            key = self.order[self.position]
            self.position += 1
            if self.last_used[key] <= self.sorted_at:
                if pending is None or not pending.is_waiting(key):
                    return key
                self.touch(key)

    def state(self):
        return np.asarray(self.last_used)[: self.n_keys]

    def restore(self, last_used):
        if len(last_used) != self.n_keys or not ((0 <= last_used) & (last_used < 2.0**52)).all():
            raise ValueError("the keys' last uses are invalid")
        self.state()[:], self.clock = last_used, last_used.max()
