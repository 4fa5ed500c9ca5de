/* The fast call on Tensors: runs it on their ndarrays, and records it by a remembered Rule. */
#include "entry.h"

#include "tape.h"

/* A new reference to the Rule of this kind of call, or to None if it is the function's. The first
 * time, it can be made only once there are outputs. Not inlined, to keep the key off the stack. */
__attribute__((noinline)) static PyObject *find_rule(ow_entry *entry, PyObject *const *values,
                                                     PyObject *const *arrays, uint64_t tracked,
                                                     PyObject *const *outputs, int count)
{
    ow_key key;
    if (!ow_make_key(&key, arrays, entry->inputs, entry->params, entry->by_shape) ||
        key.length == OW_KEY_WORDS)
        return Py_NewRef(Py_None);
    key.words[key.length++] = tracked;
    if (!outputs)
        return Py_XNewRef(ow_cache_find(&entry->rules, &key));
    PyObject *rule = PyObject_CallFunction(
        entry->recorder, "NNN", ow_map_tuple(values, entry->inputs, Py_NewRef),
        ow_map_tuple(values + entry->inputs, entry->params, Py_NewRef),
        ow_map_tuple(outputs, count, Py_NewRef));
    if (rule)
        ow_cache_add(&entry->rules, &key, rule);
    return rule;
}

static PyObject *owner_of(PyObject *array)
{
    while (PyArray_Check(array) && PyArray_BASE((PyArrayObject *)array))
        array = PyArray_BASE((PyArrayObject *)array);
    return array;
}

/* Replaces a result by its Tensor, if it is new or is a view of the first input. */
static bool wrap_result(PyObject **result, PyObject *first)
{
    if (!PyArray_CheckExact(*result))
        return false;
    bool is_view = !ow_is_private(*result);
    if (is_view &&
        !(ow_is_tensor(first) && owner_of(*result) == owner_of(((ow_tensor *)first)->data)))
        return false;
    ow_tensor *tensor = ow_wrap(Py_NewRef(*result));
    if (!tensor)
        return false;
    Py_SETREF(*result, (PyObject *)tensor);
    return !is_view || ow_make_view(tensor, (ow_tensor *)first) == 0;
}

static void release(const ow_entry *entry, PyObject *const *values, PyObject **arrays)
{
    for (int i = 0; i < entry->inputs; i++)
        if (arrays[i] != values[i])
            Py_SETREF(arrays[i], values[i]);
}

static PyObject *run_recorded(ow_entry *entry, PyObject *const *values, PyObject **arrays,
                              uint64_t tracked)
{
    PyObject *rule = tracked ? find_rule(entry, values, arrays, tracked, NULL, 0) : NULL;
    bool ran = false; /* with no `out`, a call that was run can be run again */
    PyObject *result = rule == Py_None ? NULL : ow_run_on_arrays(entry, arrays, &ran);
    bool several = result && PyTuple_Check(result) && Py_REFCNT(result) == 1, done = result != NULL;
    PyObject **outputs = several ? PySequence_Fast_ITEMS(result) : &result;
    int count = several ? (int)PyTuple_GET_SIZE(result) : 1;
    for (int k = 0; done && k < count; k++)
        done = wrap_result(&outputs[k], values[0]);
    if (done && tracked && !rule)
        rule = find_rule(entry, values, arrays, tracked, outputs, count);
    release(entry, values, arrays); /* or `ow_save` could not see that an array is private */
    if (done && tracked)
        done = rule && PyObject_TypeCheck(rule, &ow_rule_type) &&
               PyBytes_GET_SIZE(((ow_rule *)rule)->saves) == entry->inputs + count &&
               ow_record((ow_rule *)rule, values, entry->inputs, outputs) == 0;
    Py_XDECREF(rule);
    if (!done)
        Py_CLEAR(result);
    return result;
}

/* Only a write that no history has to show. */
static PyObject *run_into(ow_entry *entry, ow_tensor *out, PyObject **arrays, bool *ran)
{
    if (!ow_grad_disabled && (out->node || (out->base && out->base->node)))
        return NULL;
    PyObject *data = arrays[entry->signature.count - 1] = Py_NewRef(out->data);
    PyObject *result = ow_run_on_arrays(entry, arrays, ran);
    Py_DECREF(data);
    if (result) {
        ow_note_change(out);
        Py_SETREF(result, Py_NewRef(out));
    }
    return result;
}

PyObject *ow_run_on_tensors(ow_entry *entry, PyObject *const *values, bool *ran)
{
    if (!entry->recorder) {
        PyObject *made = PyObject_CallMethod((PyObject *)ow_tensor_class, "_recorder", "O", entry);
        Py_XSETREF(entry->recorder, made);
    }
    if (!entry->recorder || entry->recorder == Py_None || entry->inputs > OW_MAX_OPERANDS)
        return NULL;
    int count = entry->signature.count;
    PyObject *arrays[count], *result = NULL;
    uint64_t tracked = 0;
    bool stale = false;
    for (int i = 0; i < count; i++) {
        arrays[i] = values[i];
        if (i < entry->inputs && ow_is_tensor(values[i])) {
            ow_tensor *tensor = (ow_tensor *)values[i];
            arrays[i] = Py_NewRef(tensor->data); /* saving it may give the Tensor another */
            tracked |= (uint64_t)(tensor->node != NULL) << i;
            stale |= ow_is_stale(tensor);
        }
    }
    if (ow_grad_disabled)
        tracked = 0;
    PyObject *out = entry->signature.has_out ? values[count - 1] : Py_None;
    if (!stale && out == Py_None)
        result = run_recorded(entry, values, arrays, tracked);
    else if (!stale && !tracked && ow_is_tensor(out))
        result = run_into(entry, (ow_tensor *)out, arrays, ran);
    release(entry, values, arrays);
    return result;
}
