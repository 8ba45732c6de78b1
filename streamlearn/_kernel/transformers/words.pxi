# Words: splits free text into words and pairs of neighbouring words.
#
# A word is a run of letters and digits, or one symbol such as `£`. In a script that is written
# without spaces, each letter is a word. A combining mark stays with the character before it.

import unicodedata
from sys import intern


cdef extern from "Python.h" nogil:
    bint is_list "PyList_Check"(PyObject* value)
    PyObject* item_of "PyList_GET_ITEM"(PyObject* sequence, Py_ssize_t index)
    Py_ssize_t length_of "PyUnicode_GET_LENGTH"(PyObject* text)
    unsigned int letter_at "PyUnicode_READ_CHAR"(PyObject* text, Py_ssize_t index)


cdef double PAIR_VALUE = 0.5  # A word's value is 1. A pair adds less information.
cdef Py_ssize_t MAX_WORD_LENGTH = 100  # Longer words are truncated.
cdef Id WORD_PREFIX = id_of((":",))

cdef tuple UNSPACED = (  # Prefixes of the Unicode names of these scripts' letters.
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "BOPOMOFO", "YI ", "THAI", "LAO", "KHMER"),
    *("MYANMAR", "TAI ", "NEW TAI", "JAVANESE", "BALINESE"),
)


cdef enum CharClass:
    UNCLASSIFIED
    SPACE
    LETTER
    MARK
    SYMBOL

cdef unsigned char[0x110000] char_classes


def is_unspaced(str letter):
    return unicodedata.name(letter, "").startswith(UNSPACED) and not letter.isdecimal()


cdef CharClass classify(str letter) noexcept:
    category = unicodedata.category(letter)
    if category[0] == "M" or letter in "\u200c\u200d":  # Joiners are part of a word's spelling.
        return MARK
    if category[0] == "Z" or category in ("Cc", "Cf"):
        return SPACE
    if is_unspaced(letter):
        return SYMBOL
    return LETTER if category[0] in "LN" or category == "Pc" else SYMBOL


cdef inline CharClass class_at(PyObject* text, Py_ssize_t i) noexcept nogil:
    cdef unsigned int letter = letter_at(text, i)
    if not char_classes[letter]:
        with gil:
            char_classes[letter] = classify(chr(letter))
    return <CharClass>char_classes[letter]


cdef struct WordSpan:
    Py_ssize_t start, stop, rest  # `rest` is past `stop` if the word was truncated.


cdef WordSpan next_word(PyObject* text, Py_ssize_t start) noexcept nogil:
    """Return where the next word is. If there is none, its span is empty."""
    cdef Py_ssize_t rest, length = length_of(text)
    while start < length and class_at(text, start) == SPACE:
        start += 1
    if start == length:
        return WordSpan(start, start, start)
    cdef CharClass joins = LETTER if class_at(text, start) == LETTER else MARK
    rest = start + 1
    while rest < length and joins <= class_at(text, rest) <= MARK:
        rest += 1
    return WordSpan(start, min(rest, start + MAX_WORD_LENGTH), rest)


cdef Id id_of_slice(PyObject* text, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Id bits = FNV_OFFSET
    cdef Py_ssize_t i
    for i in range(start, stop):
        bits = fnv_add_char(bits, letter_at(text, i))
    return mix_bits(bits)


@cython.final
cdef class Words(Transformer):
    """One column's cell comes as the category `column=text`, and is replaced by its words.

    They are named `(":", column, word)` and `(":", column, word, next word)`. Each counts once.
    """

    cdef str column
    cdef Id group
    cdef Py_ssize_t n_equals  # How many `=` come before the text.

    def __init__(self, str column):
        self.column, self.group = column, id_of_column(column)
        self.n_equals = column.count("=") + 1

    cdef int transform(self, Terms terms) except -1 nogil:
        cdef Py_ssize_t i
        cdef Term cell
        for i in range(terms.count - 1 if is_list(<PyObject*>terms.names) else -1, -1, -1):
            cell = terms.items[i]
            if cell.group == self.group and not (cell.is_numeric or cell.transformer):
                terms.count -= 1
                terms.items[i] = terms.items[terms.count]
                self.split(terms, cell.left)
        return 0

    cdef int split(self, Terms terms, int cell) except -1 nogil:
        cdef PyObject* text = item_of(<PyObject*>terms.names, cell)
        cdef Py_ssize_t i, last_kept, first = terms.count, start = self.text_start(text)
        cdef Id id, pair, last = 0, column = id_append(WORD_PREFIX, id_of_slice(text, 0, start - 1))
        cdef WordSpan word = next_word(text, start)
        while word.start < word.stop:
            if terms.count - first >= MAX_TERMS - 1:
                with gil:
                    raise EventError(
                        f"the text in {self.column!r} is past the limit of {MAX_TERMS // 2:,} words"
                    )
            terms.reserve(terms.count + 2)
            id = id_of_slice(text, word.start, word.stop)
            if terms.count > first:  # A pair has no group, so crosses leave it out.
                pair = id_append(last, id)
                terms.push(Term(pair, 0, PAIR_VALUE, <PyObject*>self, cell, start, False))
            last, start = id_append(column, id), word.start
            terms.push(Term(last, self.group, 1, <PyObject*>self, cell, start, False))
            word = next_word(text, word.rest)
        terms.sort(first, terms.count)
        last_kept = first - 1
        for i in range(first, terms.count):
            if i == first or terms.items[i].id != terms.items[last_kept].id:
                last_kept += 1
                terms.items[last_kept] = terms.items[i]
        terms.count = last_kept + 1
        return 0

    cdef Py_ssize_t text_start(self, PyObject* text) noexcept nogil:
        cdef Py_ssize_t start = 0, n_equals = self.n_equals
        while n_equals and start < length_of(text):
            n_equals -= letter_at(text, start) == ord("=")
            start += 1
        return start

    cdef object name(self, Terms terms, const Term* term):
        cdef str text = terms.names[term.left]
        cdef WordSpan word = next_word(<PyObject*>text, term.right)
        column = intern(text[: self.text_start(<PyObject*>text) - 1])
        name = ":", column, intern(text[word.start : word.stop])
        if term.group:
            return name
        word = next_word(<PyObject*>text, word.rest)
        return (*name, intern(text[word.start : word.stop]))

    def display_name(self, tuple name, display_inner):
        return f"{name[1]}:{' '.join(name[2:])}" if len(name) > 2 and name[0] == ":" else None
