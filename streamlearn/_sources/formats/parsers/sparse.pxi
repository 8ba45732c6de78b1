# Splits lines of svmlight and of Vowpal Wabbit into labels and features.
#
# A feature is known by its id. Its name is made only if it is asked for, as when it is first learned.


cpdef enum LineStatus:
    EVENT
    NOTHING  # The line is empty, or a comment.
    NO_BAR
    BAD_LABEL
    BAD_FEATURE


cdef struct ByteRange:
    int start, end


cdef struct SparseLine:
    int status
    ByteRange label, weight, tag, base, ignored  # In a bad line, `label` is the text at fault.


cdef struct NameRanges:
    ByteRange space, own  # For a feature without a name, `own` is its index and -1.


cdef tuple LINE_PARTS = ("label", "weight", "tag", "base", "ignored")
cdef object LINE = np.dtype([("status", np.intc), *[(part, np.intc, 2) for part in LINE_PARTS]])


cdef void* start_of(object array) except NULL:
    cdef unsigned char[::1] memory = array.view(np.uint8)
    return &memory[0]


cdef inline bint is_blank(unsigned char c) noexcept nogil:
    return c <= 32 and (c == 32 or 9 <= c <= 13)


cdef Py_ssize_t most_words(Text text, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t start, i, total = 1
    cdef unsigned char gaps
    for start in range(0, length, 240):  # As in `count_of`.
        gaps = 0
        for i in range(start, min(start + 240, length)):
            gaps += text[i] <= SPACE
        total += gaps
    return total


cdef inline Text past_blanks(Text p, Text end) noexcept nogil:
    while p < end and is_blank(p[0]):
        p += 1
    return p


cdef inline Text word_end(Text p, Text end, unsigned char stop) noexcept nogil:
    while p < end and p[0] != stop and not is_blank(p[0]):
        p += 1
    return p


cdef inline Text find(Text p, Text end, unsigned char sign) noexcept nogil:
    cdef Text found = <Text>memchr(p, sign, end - p)
    return found if found else end


cdef inline double number_between(Text p, Text end) noexcept nogil:
    """Return the finite number that a word is, or NaN."""
    p += end - p > 1 and p[0] == ord("+") and p[1] != ord("-")
    cdef double number = read_decimal(&p, ord(".")) if p < end else NAN
    return number if p == end and isfinite(number) else NAN


cdef inline double value_after(Text colon, Text end, Text* last) noexcept nogil:
    """Return the finite number after a colon, or NaN, and find where its word ends."""
    last[0] = colon + 1
    cdef double number = read_decimal(last, ord("."))
    if isfinite(number) and last[0] <= end and (last[0] == end or is_blank(last[0][0])):
        return number
    last[0] = word_end(colon, end, ord(" "))
    return number_between(colon + 1, last[0])


cdef inline bint is_word(Text p, Text end, const char* word, Py_ssize_t length) noexcept nogil:
    return end - p == length and memcmp(p, word, length) == 0


cdef inline bint is_nan(Text p, Text end) noexcept nogil:
    p += p < end and p[0] in b"+-"
    return end - p == 3 and p[0] | 32 == p[2] | 32 == ord("n") and p[1] | 32 == ord("a")


@cython.final
cdef class SparseLines:
    """The parsed lines between some bounds. Indexing it gives the names of their features.

    `lines` has a `LINE` for each. Each event has a label and a weight, or NaN, in `numbers`, and
    event i's features are `features[starts[i]:starts[i + 1]]`.
    """

    cdef readonly object lines, numbers, starts, features, groups
    cdef readonly bint has_only_labels  # Whether no event has anything else before its features.
    cdef bytes data
    cdef Text text, text_end
    cdef object name_memory
    cdef NameRanges* names
    cdef ListedFeature* found
    cdef Id* group_ids
    cdef Py_ssize_t count
    cdef bint any_nan  # Whether x:NaN is missing, as x:nan is, and not a category.
    cdef unsigned char[::1] name_buffer

    def __init__(
        self,
        bytes data,
        const Py_ssize_t[::1] bounds,
        const unsigned char[::1] filled,
        bint vw,
        bint any_nan,
    ):
        cdef Py_ssize_t r, events = 0, rows = filled.shape[0]
        cdef Py_ssize_t most = most_words(<Text>data + bounds[0], bounds[rows] - bounds[0])
        self.lines, self.numbers = np.zeros(rows, LINE), np.empty((rows, 2))
        self.features, self.groups = np.empty(most, _LISTED_FEATURE), np.empty(most, np.uint64)
        self.name_memory = np.empty(most * sizeof(NameRanges), np.uint8)
        self.starts = np.zeros(rows + 1, np.intp)
        self.name_buffer = np.empty(np.diff(bounds).max() + 16, np.uint8)
        self.data, self.text, self.any_nan = data, data, any_nan
        self.text_end = self.text + len(data)
        self.found, self.group_ids = <ListedFeature*>start_of(self.features), <Id*>start_of(self.groups)
        self.names = <NameRanges*>start_of(self.name_memory)
        cdef SparseLine* lines = <SparseLine*>start_of(self.lines)
        cdef double[:, ::1] numbers = self.numbers
        cdef Py_ssize_t[::1] starts = self.starts
        cdef SparseLine* line
        cdef Text p, end
        cdef int others = 0
        with nogil:
            for r in range(rows):
                line, p, end = lines + r, self.text + bounds[r], self.text + bounds[r + 1]
                if end - p >= 3 and memcmp(p, b"\xef\xbb\xbf", 3) == 0:
                    p += 3
                p = past_blanks(p, end)
                if not filled[r] or p == end or p[0] == ord("#"):
                    line.status = NOTHING
                else:
                    line.status = self.read_vw(p, end, line) if vw else self.read_svm(p, end, line)
                if line.status == EVENT:
                    numbers[events, 0] = self.number_at(line.label)
                    numbers[events, 1] = self.number_at(line.weight)
                    others |= line.weight.end | line.tag.end | line.ignored.end
                    events += 1
                    starts[events] = self.count
                self.count = starts[events]
        self.has_only_labels = not others
        self.numbers, self.starts = self.numbers[:events], self.starts[: events + 1]
        self.features, self.groups = self.features[: self.count], self.groups[: self.count]

    def __len__(self):
        return self.count

    def __getitem__(self, Py_ssize_t i):
        if not 0 <= i < self.count:
            raise IndexError(i)
        cdef NameRanges name = self.names[i]
        cdef str own = self.text_in(name.own).replace(":", "=") if name.own.end >= 0 else str(name.own.start)
        return f"{self.text_in(name.space)}^{own}" if name.space.start < name.space.end else own

    cdef inline str text_in(self, ByteRange span):
        return (<const char*>self.text)[span.start : span.end].decode()

    cdef inline ByteRange span(self, Text start, Text end) noexcept nogil:
        return ByteRange(start - self.text, end - self.text)

    cdef inline double number_at(self, ByteRange span) noexcept nogil:
        return number_between(self.text + span.start, self.text + span.end)

    cdef inline int reject(self, SparseLine* line, Text start, Text end, int status) noexcept nogil:
        line.label = self.span(start, end)
        return status

    cdef inline void add(self, ByteRange space, ByteRange own, Id id, Id group, double value) noexcept nogil:
        self.found[self.count], self.group_ids[self.count] = ListedFeature(id, value), group
        self.names[self.count] = NameRanges(space, own)
        self.count += 1

    cdef int read_svm(self, Text p, Text end, SparseLine* line) noexcept nogil:
        """label [qid:ID] [cost:WEIGHT] index:value ... [# comment]"""
        cdef Text colon, last
        cdef uint64_t digits = 0
        cdef double value = NAN
        cdef Id id
        end = find(p, end, ord("#"))
        last = word_end(p, end, ord(" "))
        if find(p, last, ord(",")) < last:
            return self.reject(line, p, last, BAD_LABEL)
        if find(p, last, ord(":")) == last:  # Rows to predict may come without a label.
            line.label, p = self.span(p, last), past_blanks(last, end)
        while p < end:
            last = colon = word_end(p, end, ord(":"))
            if colon < end and colon[0] == ord(":"):
                value = value_after(colon, end, &last)
            if last - colon < 2:
                return self.reject(line, p, last, BAD_FEATURE)
            if p < colon == read_digits(p, &digits):
                if value == value:
                    id = id_of_text(p, colon - p)
                    self.add(ByteRange(0, 0), self.span(p, colon), id, id, value)
                elif not is_nan(colon + 1, last):
                    return self.reject(line, p, last, BAD_FEATURE)
            elif is_word(p, colon, b"qid", 3):
                line.tag = self.span(colon + 1, last)
            elif is_word(p, colon, b"cost", 4):
                line.weight = self.span(colon + 1, last)
            else:
                return self.reject(line, p, last, BAD_FEATURE)
            p = past_blanks(last, end)
        return EVENT

    cdef int read_vw(self, Text p, Text end, SparseLine* line) noexcept nogil:
        """[label [weight [base]]] [tag]|namespace features |namespace features ..."""
        cdef Text first = p, last, bar = find(p, end, ord("|"))
        cdef ByteRange** parts = [&line.label, &line.weight, &line.base]
        cdef int count = 0, status = EVENT
        if bar == end:
            return NO_BAR
        if (last := find(p, bar, ord("\t"))) < bar:  # Vowpal Wabbit ignores all up to a tab.
            line.ignored, p = self.span(p, last), past_blanks(last, bar)
            first = p
        while p < bar:
            last = word_end(p, bar, ord(" "))
            if last == bar or p[0] == ord("'") and past_blanks(last, bar) == bar:
                line.tag = self.span(p + (p[0] == ord("'")), last)
            elif count == 3 or not is_simple(p, last, count):
                return self.reject(line, first, bar, BAD_LABEL)
            else:
                parts[count][0] = self.span(p, last)
                count += 1
            p = past_blanks(last, bar)
        while bar < end and status == EVENT:
            p, bar = bar + 1, find(bar + 1, end, ord("|"))
            status = self.read_namespace(p, bar, line)
        return status

    cdef int read_namespace(self, Text p, Text end, SparseLine* line) noexcept nogil:
        """[name[:scale]] feature[:value] ..."""
        cdef Text colon = word_end(p, end, ord(":")), last = word_end(colon, end, ord(" ")), own_end
        cdef double value, scale = number_between(colon + 1, last) if colon < last else 1
        cdef ByteRange space = self.span(p, colon)
        cdef Id id, group = id_of_text(p, colon - p)
        cdef Py_ssize_t length, prefix = colon - p + (colon > p)
        cdef int unnamed = 0
        cdef bint is_missing
        cdef unsigned char* name_buffer = &self.name_buffer[0]
        if scale != scale or colon - p > MAX_NAMESPACE:
            return self.reject(line, p, last, BAD_FEATURE)
        memcpy(name_buffer, p, colon - p)
        name_buffer[colon - p] = ord("^")
        p = past_blanks(last, end)
        while (p := self.read_plain_features(p, end, space, group) if scale == 1 else p) < end:
            last = own_end = colon = word_end(p, end, ord(":"))
            value = value_after(colon, end, &last) if colon < end and colon[0] == ord(":") else 1
            is_missing = value != value and (
                is_nan(colon + 1, last) if self.any_nan else is_word(colon + 1, last, b"nan", 3)
            )
            if value != value and not is_missing and colon > p and is_category(colon + 1, last):
                own_end, value = last, 1
            if is_missing:
                unnamed += colon == p
            elif not isfinite(value * scale):
                return self.reject(line, p, last, BAD_FEATURE)
            elif colon == p:  # A feature without a name is known by its index among such.
                length = sprintf(<char*>name_buffer + prefix, "%d", unnamed)
                id = id_of_text(name_buffer, prefix + length)
                self.add(space, ByteRange(unnamed, -1), id, group if prefix else id, value * scale)
                unnamed += 1
            else:
                memcpy(name_buffer + prefix, p, own_end - p)
                name_buffer[prefix + (colon - p)] = ord("=")
                id = id_of_text(name_buffer, prefix + (own_end - p))
                if not prefix:
                    group = id_of_text(p, colon - p) if own_end > colon else id
                self.add(space, self.span(p, own_end), id, group, value * scale)
            p = past_blanks(last, end)
        return EVENT

    cdef inline Text read_plain_features(self, Text p, Text end, ByteRange space, Id group) noexcept nogil:
        """Read features for as long as each is a name, with a short number or none, and then one blank.

        Return where that stops. Their ends are found 64 bytes at a time.
        """
        cdef Id prefix = FNV_OFFSET, bits
        cdef Text base, stop, colon, last_base = self.text_end - (64 + 9)
        cdef uint64_t ends
        cdef double value
        cdef Py_ssize_t i
        for i in range(space.start, space.end):
            prefix = fnv_add_byte(prefix, self.text[i])
        if space.start < space.end:
            prefix = fnv_add_byte(prefix, ord("^"))
        while p <= last_base and (ends := places_of(p, SPACE, ord("\n"))):
            base = p
            while ends:
                stop, bits, colon, value = base + lowest_bit(ends), prefix, p, 1
                while colon[0] > SPACE and colon[0] != ord(":"):
                    bits = fnv_add_byte(bits, colon[0])
                    colon += 1
                if stop >= end or colon == p:
                    return past_blanks(p, end)
                if colon < stop and not (colon[0] == ord(":") and read_short(colon + 1, stop, ord("."), &value)):
                    return p
                bits = mix_bits(bits)
                self.add(space, self.span(p, colon), bits, group if space.start < space.end else bits, value)
                p, ends = stop + 1, ends & (ends - 1)
        return past_blanks(p, end)


cdef enum:
    MAX_NAMESPACE = 1000  # Bytes in its name, which each of its features repeats.


cdef inline bint is_simple(Text p, Text end, int index) noexcept nogil:
    """Whether a word can be a part of a simple label: a number or, first of all, a name."""
    cdef double number = number_between(p, end)
    if number == number or index:
        return number == number
    if is_word(p, end, b"shared", 6) or is_word(p, end, b"ca", 2):
        return False
    return find(p, end, ord(":")) == end == find(p, end, ord(","))


cdef inline bint is_category(Text p, Text end) noexcept nogil:
    """Whether a value is text, as in city:paris, rather than a number gone wrong."""
    if p == end or p[0] in b"+-.0123456789" or find(p, end, ord(":")) < end:
        return False
    return not is_word(p, end, b"inf", 3)


def ids_of(names):
    return np.array([id_of(name) for name in names], np.uint64)
