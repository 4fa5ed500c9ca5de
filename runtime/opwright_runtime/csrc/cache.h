/* Describes a kind of call as a string of words, and remembers the plan for each. */
#ifndef OPWRIGHT_CACHE_H
#define OPWRIGHT_CACHE_H

#include "core.h"

#include "tuning.h"

/* A key holds values and no references, so equal words mean an equal call for ever. */
typedef struct {
    Py_ssize_t length;
    uint64_t words[OW_KEY_WORDS];
} ow_key;

/* Returns false, with no exception, for a call that cannot be a key. */
bool ow_make_key(ow_key *key, PyObject *const *values, int inputs, int params, bool by_shape);

/* What the planner is told of an input that ow_make_key accepted. */
PyObject *ow_input_type(PyObject *input);
PyObject *ow_input_shape(PyObject *input);

/* The tuple of describe(value) for each value. */
PyObject *ow_map_tuple(PyObject *const *values, Py_ssize_t count, PyObject *describe(PyObject *));

typedef struct {
    int count, oldest, latest;
    struct ow_cached {
        uint64_t hash, *words;
        Py_ssize_t length;
        PyObject *plan;
    } slots[OW_CACHED_PLANS];
} ow_cache;

/* A borrowed reference, or NULL. */
PyObject *ow_cache_find(ow_cache *cache, const ow_key *key);
/* Replaces the oldest plan when the cache is full. Short of memory, it remembers nothing. */
void ow_cache_add(ow_cache *cache, const ow_key *key, PyObject *plan);
void ow_cache_clear(ow_cache *cache);

#endif
