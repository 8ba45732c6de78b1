"""Free text as its words, and its pairs of neighbouring words.

A word is a run of letters and digits, or one sign such as `£`. In a script that is written without
spaces each letter is a word, so the pairs do the work. Marks stay with what they follow.
"""

cimport cython
from cpython.object cimport PyObject

from streamlearn._kernel.names cimport (
    NO_TEXT, Id, id_of, id_of_column, id_with, scrambled, with_letter
)
from streamlearn._kernel.terms cimport MOST_TERMS, Event, Transformer, Term, Terms

import unicodedata
from sys import intern

from streamlearn._errors import EventError


cdef extern from "Python.h" nogil:
    bint is_list "PyList_Check"(PyObject* value)
    PyObject* item_of "PyList_GET_ITEM"(PyObject* sequence, Py_ssize_t index)
    Py_ssize_t length_of "PyUnicode_GET_LENGTH"(PyObject* text)
    unsigned int letter_at "PyUnicode_READ_CHAR"(PyObject* text, Py_ssize_t index)


cdef double PAIR = 0.5  # A pair's value, where a word's is 1, as a pair adds less that is new.
cdef Py_ssize_t LONGEST = 100  # A longer word is known by this many of its letters.
cdef Id TAG = id_of((":",))

cdef tuple UNSPACED = (  # As Unicode's names of their letters begin.
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "BOPOMOFO", "YI ", "THAI", "LAO", "KHMER"),
    *("MYANMAR", "TAI ", "NEW TAI", "JAVANESE", "BALINESE"),
)


cdef enum Kind:
    UNMET
    SPACE
    LETTER
    MARK
    ALONE

cdef unsigned char[0x110000] kinds


def is_unspaced(str letter):
    return unicodedata.name(letter, "").startswith(UNSPACED) and not letter.isdecimal()


cdef Kind classified(str letter) noexcept:
    category = unicodedata.category(letter)
    if category[0] == "M" or letter in "\u200c\u200d":  # Joiners are part of a word's spelling.
        return MARK
    if category[0] == "Z" or category in ("Cc", "Cf"):
        return SPACE
    if is_unspaced(letter):
        return ALONE
    return LETTER if category[0] in "LN" or category == "Pc" else ALONE


cdef inline Kind kind_at(PyObject* text, Py_ssize_t i) noexcept nogil:
    cdef unsigned int letter = letter_at(text, i)
    if not kinds[letter]:
        with gil:
            kinds[letter] = classified(chr(letter))
    return <Kind>kinds[letter]


cdef struct Span:
    Py_ssize_t start, stop, rest  # `rest` is past `stop` if the word is too long.


cdef Span word_from(PyObject* text, Py_ssize_t start) noexcept nogil:
    """Return where the next word is. If there is none, its span is empty."""
    cdef Py_ssize_t rest, length = length_of(text)
    while start < length and kind_at(text, start) == SPACE:
        start += 1
    if start == length:
        return Span(start, start, start)
    cdef Kind joins = LETTER if kind_at(text, start) == LETTER else MARK
    rest = start + 1
    while rest < length and joins <= kind_at(text, rest) <= MARK:
        rest += 1
    return Span(start, min(rest, start + LONGEST), rest)


cdef Id id_of_part(PyObject* text, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Id bits = NO_TEXT
    cdef Py_ssize_t i
    for i in range(start, stop):
        bits = with_letter(bits, letter_at(text, i))
    return scrambled(bits)


@cython.final
cdef class Words(Transformer):
    """One column's cell comes as the category `column=text`, and is replaced by its words.

    They are named `(":", column, word)` and `(":", column, word, next word)`. Each counts once.
    """

    tag = "words/1"

    cdef str column
    cdef Id group
    cdef Py_ssize_t signs  # How many `=` come before the text.

    def __init__(self, str column):
        self.column, self.group, self.signs = column, id_of_column(column), column.count("=") + 1
        super().__init__()

    cdef int expand(self, Terms terms, const Event* event) except -1 nogil:
        cdef Py_ssize_t i
        cdef Term cell
        for i in range(terms.count - 1 if is_list(<PyObject*>terms.names) else -1, -1, -1):
            cell = terms.items[i]
            if cell.group == self.group and not (cell.plain or cell.maker):
                terms.count -= 1
                terms.items[i] = terms.items[terms.count]
                self.split(terms, cell.left)
        return 0

    cdef int split(self, Terms terms, int cell) except -1 nogil:
        cdef PyObject* text = item_of(<PyObject*>terms.names, cell)
        cdef Py_ssize_t i, last_kept, first = terms.count, start = self.text_start(text)
        cdef Id id, last = 0, column = id_with(TAG, id_of_part(text, 0, start - 1))
        cdef Span word = word_from(text, start)
        while word.start < word.stop:
            if terms.count - first >= MOST_TERMS - 1:
                with gil:
                    raise EventError(
                        f"the text in {self.column!r} is past the limit of {MOST_TERMS // 2:,} words"
                    )
            terms.reserve(terms.count + 2)
            id = id_of_part(text, word.start, word.stop)
            if terms.count > first:  # A pair is in no group, so crosses leave it out.
                terms.push(Term(id_with(last, id), 0, PAIR, <PyObject*>self, cell, start, False))
            last, start = id_with(column, id), word.start
            terms.push(Term(last, self.group, 1, <PyObject*>self, cell, start, False))
            word = word_from(text, word.rest)
        terms.sort(first)
        last_kept = first - 1
        for i in range(first, terms.count):
            if i == first or terms.items[i].id != terms.items[last_kept].id:
                last_kept += 1
                terms.items[last_kept] = terms.items[i]
        terms.count = last_kept + 1
        return 0

    cdef Py_ssize_t text_start(self, PyObject* text) noexcept nogil:
        cdef Py_ssize_t start = 0, signs = self.signs
        while signs and start < length_of(text):
            signs -= letter_at(text, start) == ord("=")
            start += 1
        return start

    cdef object name(self, Terms terms, const Term* term):
        cdef str text = terms.names[term.left]
        cdef Span word = word_from(<PyObject*>text, term.right)
        column = intern(text[: self.text_start(<PyObject*>text) - 1])
        name = ":", column, intern(text[word.start : word.stop])
        if term.group:
            return name
        word = word_from(<PyObject*>text, word.rest)
        return (*name, intern(text[word.start : word.stop]))

    def spoken(self, tuple name, speak):
        return f"{name[1]}:{' '.join(name[2:])}" if len(name) > 2 and name[0] == ":" else None
