/* Turns input types, shapes and params into keys, and keeps a bounded table of plans by key. */
#include "cache.h"

#include "values.h"

/* The low byte of a word that opens a value. The rest is a detail, such as a length. */
enum { TYPED, PYTHON_SCALAR, SEQUENCE, IMMORTAL, INT, FLOAT, COMPLEX, STRING, SLICE, NUMPY_SCALAR };

static inline bool put(ow_key *key, uint64_t word)
{
    if (key->length == OW_KEY_WORDS)
        return false;
    key->words[key->length++] = word;
    return true;
}

static inline bool put_tag(ow_key *key, int tag, uint64_t detail)
{
    return put(key, detail << 8 | tag);
}

static bool put_bytes(ow_key *key, const void *bytes, size_t count)
{
    size_t words = (count + 7) / 8;
    if (words > (size_t)(OW_KEY_WORDS - key->length))
        return false;
    if (words)
        key->words[key->length + words - 1] = 0;
    memcpy(key->words + key->length, bytes, count);
    key->length += words;
    return true;
}

static inline bool put_type(ow_key *key, ow_type type, bool swapped, int ndim)
{
    return type < OW_TYPES && put_tag(key, TYPED, ndim << 16 | swapped << 8 | type);
}

static inline bool put_array(ow_key *key, PyArrayObject *array, bool by_shape)
{
    int ndim = by_shape ? PyArray_NDIM(array) : 0;
    if (!put_type(key, ow_type_of(PyArray_DESCR(array)), !PyArray_ISNOTSWAPPED(array), ndim))
        return false;
    for (int axis = 0; axis < ndim; axis++)
        if (!put(key, PyArray_DIM(array, axis)))
            return false;
    return true;
}

static bool is_python_scalar(PyObject *object)
{
    return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object) ||
           PyComplex_CheckExact(object);
}

static bool is_sequence(PyObject *object)
{
    return PyTuple_CheckExact(object) || PyList_CheckExact(object);
}

/* Any input but an ndarray. */
__attribute__((noinline)) static bool put_other(ow_key *key, PyObject *input, bool by_shape)
{
    if (is_python_scalar(input) || input == Py_None)
        return put_tag(key, PYTHON_SCALAR, (uintptr_t)Py_TYPE(input));
    if (!is_sequence(input)) {
        ow_scalar value;
        return put_type(key, ow_read_numpy_scalar(input, &value), false, 0);
    }
    Py_ssize_t count = PySequence_Fast_GET_SIZE(input);
    if (!by_shape || !put_tag(key, SEQUENCE, count))
        return false;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PySequence_Fast_GET_ITEM(input, i);
        if (!PyArray_CheckExact(item) || !put_array(key, (PyArrayObject *)item, true))
            return false;
    }
    return true;
}

/* Every level of nesting takes a word, so the size of a key bounds the recursion. */
__attribute__((noinline)) static bool put_param(ow_key *key, PyObject *param)
{
    if (PyFloat_CheckExact(param))
        return put(key, FLOAT) && put_bytes(key, &((PyFloatObject *)param)->ob_fval, 8);
    if (PyLong_CheckExact(param)) {
        int overflow;
        long long value = PyLong_AsLongLongAndOverflow(param, &overflow);
        return !overflow && put(key, INT) && put(key, value);
    }
    if (param == Py_None || param == Py_Ellipsis || PyBool_Check(param) ||
        (PyType_Check(param) && !PyType_HasFeature((PyTypeObject *)param, Py_TPFLAGS_HEAPTYPE)))
        return put_tag(key, IMMORTAL, (uintptr_t)param);
    if (PyUnicode_CheckExact(param)) {
        Py_ssize_t length = PyUnicode_GET_LENGTH(param);
        return PyUnicode_IS_COMPACT_ASCII(param) && put_tag(key, STRING, length) &&
               put_bytes(key, PyUnicode_DATA(param), length);
    }
    if (PyTuple_CheckExact(param)) {
        bool fits = put_tag(key, SEQUENCE, PyTuple_GET_SIZE(param));
        for (Py_ssize_t i = 0; fits && i < PyTuple_GET_SIZE(param); i++)
            fits = put_param(key, PyTuple_GET_ITEM(param, i));
        return fits;
    }
    if (PySlice_Check(param)) {
        PySliceObject *slice = (PySliceObject *)param;
        return put(key, SLICE) && put_param(key, slice->start) && put_param(key, slice->stop) &&
               put_param(key, slice->step);
    }
    if (PyComplex_CheckExact(param))
        return put(key, COMPLEX) && put_bytes(key, &((PyComplexObject *)param)->cval, 16);
    if (PyArray_DescrCheck(param)) {
        PyArray_Descr *dtype = (PyArray_Descr *)param;
        return put_type(key, ow_type_of(dtype), !PyArray_ISNBO(dtype->byteorder), 0) &&
               !PyDataType_METADATA(dtype) && !PyDataType_HASFIELDS(dtype);
    }
    ow_scalar value;
    ow_type type = ow_read_numpy_scalar(param, &value);
    return type < OW_TYPES && put_tag(key, NUMPY_SCALAR, type) && put_bytes(key, &value, 16);
}

bool ow_make_key(ow_key *key, PyObject *const *values, int inputs, int params, bool by_shape)
{
    key->length = 0;
    for (int i = 0; i < inputs; i++)
        if (!(PyArray_CheckExact(values[i]) ? put_array(key, (PyArrayObject *)values[i], by_shape)
                                            : put_other(key, values[i], by_shape)))
            return false;
    for (int i = inputs; i < inputs + params; i++)
        if (!put_param(key, values[i]))
            return false;
    return true;
}

PyObject *ow_map_tuple(PyObject *const *values, Py_ssize_t count, PyObject *describe(PyObject *))
{
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++) {
        PyObject *item = describe(values[i]);
        if (item)
            PyTuple_SET_ITEM(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *describe_items(PyObject *sequence, PyObject *describe(PyObject *))
{
    PyObject *items = PySequence_Tuple(sequence);
    if (items)
        Py_SETREF(items, ow_map_tuple(PySequence_Fast_ITEMS(items), Py_SIZE(items), describe));
    return items;
}

PyObject *ow_input_type(PyObject *input)
{
    if (input == Py_None)
        Py_RETURN_NONE;
    if (is_sequence(input))
        return describe_items(input, ow_input_type);
    if (PyArray_CheckExact(input))
        return Py_NewRef(PyArray_DESCR((PyArrayObject *)input));
    return is_python_scalar(input) ? Py_NewRef(Py_TYPE(input))
                                   : (PyObject *)PyArray_DescrFromScalar(input);
}

PyObject *ow_input_shape(PyObject *input)
{
    if (input == Py_None)
        Py_RETURN_NONE;
    if (is_sequence(input))
        return describe_items(input, ow_input_shape);
    if (!PyArray_CheckExact(input))
        return PyTuple_New(0);
    PyArrayObject *array = (PyArrayObject *)input;
    return PyArray_IntTupleFromIntp(PyArray_NDIM(array), PyArray_DIMS(array));
}

static uint64_t hash_of(const ow_key *key)
{
    uint64_t hash = 0;
    for (Py_ssize_t i = 0; i < key->length; i++)
        hash = (hash ^ hash >> 32 ^ key->words[i]) * 0x9e3779b97f4a7c15;
    return hash;
}

static inline bool matches(const struct ow_cached *slot, const ow_key *key)
{
    if (slot->length != key->length)
        return false;
    for (Py_ssize_t i = 0; i < key->length; i++)
        if (slot->words[i] != key->words[i])
            return false;
    return true;
}

PyObject *ow_cache_find(ow_cache *cache, const ow_key *key)
{
    if (cache->latest < cache->count && matches(&cache->slots[cache->latest], key))
        return cache->slots[cache->latest].plan;
    uint64_t hash = hash_of(key);
    for (int i = 0; i < cache->count; i++)
        if (cache->slots[i].hash == hash && matches(&cache->slots[i], key))
            return cache->slots[cache->latest = i].plan;
    return NULL;
}

/* Releasing a plan can run Python code, so the cache must be in order before this is called. */
static void forget(struct ow_cached slot)
{
    PyMem_Free(slot.words);
    Py_XDECREF(slot.plan);
}

void ow_cache_add(ow_cache *cache, const ow_key *key, PyObject *plan)
{
    uint64_t *words = PyMem_New(uint64_t, key->length);
    if (!words)
        return;
    memcpy(words, key->words, key->length * sizeof *words);
    struct ow_cached replaced = {0};
    if (cache->count < OW_CACHED_PLANS) {
        cache->latest = cache->count++;
    } else {
        replaced = cache->slots[cache->latest = cache->oldest];
        cache->oldest = (cache->oldest + 1) % OW_CACHED_PLANS;
    }
    cache->slots[cache->latest] =
        (struct ow_cached){hash_of(key), words, key->length, Py_NewRef(plan)};
    forget(replaced);
}

void ow_cache_clear(ow_cache *cache)
{
    while (cache->count)
        forget(cache->slots[--cache->count]);
}
