/* The module opwright_runtime._core: its types, and the settings of the process. */
#define OW_IMPORTS_NUMPY
#include "core.h"

#include "isa.h"
#include "overlap.h"
#include "results.h"
#include "tape.h"
#include "threads.h"

PyObject *ow_refused;

static PyObject *supported_isas(PyObject *module OW_UNUSED, PyObject *none OW_UNUSED)
{
    int count = ow_count_isas();
    PyObject *names = PyTuple_New(count);
    for (int isa = 0; names && isa < count; isa++) {
        PyObject *name = PyUnicode_FromString(ow_isa_names[isa]);
        if (name)
            PyTuple_SET_ITEM(names, isa, name);
        else
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *set_isa(PyObject *module OW_UNUSED, PyObject *argument)
{
    const char *name;
    if (!PyArg_Parse(argument, "s", &name))
        return NULL;
    for (int isa = ow_count_isas() - 1; isa >= 0; isa--) {
        if (strcmp(name, ow_isa_names[isa]) == 0) {
            ow_isa = isa;
            Py_RETURN_NONE;
        }
    }
    return PyErr_Format(PyExc_ValueError, "this CPU does not run the instruction set %R", argument);
}

static PyObject *get_threads(PyObject *module OW_UNUSED, PyObject *none OW_UNUSED)
{
    return PyLong_FromLong(ow_get_threads());
}

static PyObject *set_threads(PyObject *module OW_UNUSED, PyObject *argument)
{
    Py_ssize_t count = PyNumber_AsSsize_t(argument, NULL);
    if (count == -1 && PyErr_Occurred())
        return NULL;
    if (count < 1)
        return PyErr_Format(PyExc_ValueError, "threads must be at least 1, not %zd", count);
    ow_set_threads((int)Py_MIN(count, INT_MAX));
    Py_RETURN_NONE;
}

static PyObject *pool_bytes(PyObject *module OW_UNUSED, PyObject *none OW_UNUSED)
{
    return PyLong_FromSize_t(ow_pool_bytes());
}

static PyObject *release_memory(PyObject *module OW_UNUSED, PyObject *none OW_UNUSED)
{
    ow_release_pool();
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"supported_isas", supported_isas, METH_NOARGS, "The instruction sets that this CPU runs."},
    {"set_isa", set_isa, METH_O, "Chooses the instruction set of the core's casts and copies."},
    {"get_threads", get_threads, METH_NOARGS, "How many threads a large call would use now."},
    {"set_threads", set_threads, METH_O, "Sets the most threads that a call may use."},
    {"pool_bytes", pool_bytes, METH_NOARGS, "The bytes of freed results that are kept for reuse."},
    {"release_memory", release_memory, METH_NOARGS, "Frees the results that are kept for reuse."},
    {"make_ufunc", ow_make_ufunc, METH_VARARGS, "A NumPy ufunc with one loop per plan."},
    {0},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "opwright_runtime._core",
    .m_doc = "Iteration, threads, allocation and the fast call for generated kernels.",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__core(void)
{
    if (PyArray_ImportNumPyAPI() < 0 || PyUFunc_ImportUFuncAPI() < 0 || ow_init_values() < 0 ||
        ow_init_results() < 0 || ow_init_overlap() < 0)
        return NULL;
    if ((errno = ow_init_threads()))
        return PyErr_SetFromErrno(PyExc_OSError);
    ow_isa = ow_count_isas() - 1;
    ow_refused = PyErr_NewExceptionWithDoc("opwright_runtime._core.Refused",
                                           "An element is outside what the op requires.",
                                           PyExc_ValueError, NULL);
    PyObject *module = ow_refused ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddObjectRef(module, "Refused", ow_refused) < 0 ||
                   PyModule_AddIntConstant(module, "ABI", OW_ABI) < 0 ||
                   PyModule_AddType(module, &ow_library_type) < 0 ||
                   PyModule_AddFunctions(module, ow_tensor_functions) < 0 ||
                   PyModule_AddFunctions(module, ow_sweep_functions) < 0 ||
                   PyModule_AddType(module, &ow_tensor_type) < 0 ||
                   PyModule_AddType(module, &ow_node_type) < 0 ||
                   PyModule_AddType(module, &ow_rule_type) < 0 ||
                   PyModule_AddType(module, &ow_plan_type) < 0 ||
                   PyModule_AddType(module, &ow_row_plan_type) < 0 ||
                   PyModule_AddType(module, &ow_direct_type) < 0 ||
                   PyModule_AddType(module, &ow_entry_type) < 0))
        Py_CLEAR(module);
    return module;
}
