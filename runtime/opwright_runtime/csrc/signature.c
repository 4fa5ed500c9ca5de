/* Reads a function's parameters from its code object, and matches calls against them. */
#include "signature.h"

int ow_read_signature(ow_signature *signature, PyObject *function)
{
    PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(function);
    PyObject *defaults = PyFunction_GET_DEFAULTS(function);
    PyObject *keyword_defaults = PyFunction_GET_KW_DEFAULTS(function);
    int positional = signature->positional = code->co_argcount;
    bool variadic = signature->variadic = code->co_flags & CO_VARARGS;
    int count = signature->count = positional + variadic + code->co_kwonlyargcount;
    int required = positional - (defaults ? (int)PyTuple_GET_SIZE(defaults) : 0);

    PyObject *variables = PyCode_GetVarnames(code);
    if (!variables || !(signature->names = PyTuple_New(count)) ||
        !(signature->defaults = PyTuple_New(count))) {
        Py_XDECREF(variables);
        return -1;
    }
    for (int i = 0; i < count; i++) {
        PyObject *name = Py_None, *value = NULL;
        if (i < positional) {
            if (i >= code->co_posonlyargcount)
                name = PyTuple_GET_ITEM(variables, i);
            if (i >= required)
                value = PyTuple_GET_ITEM(defaults, i - required);
        } else if (i >= positional + variadic) {
            name = PyTuple_GET_ITEM(variables, i - variadic);
            if (keyword_defaults)
                value = PyDict_GetItem(keyword_defaults, name);
        }
        PyTuple_SET_ITEM(signature->names, i, Py_NewRef(name));
        PyTuple_SET_ITEM(signature->defaults, i, Py_NewRef(value ? value : signature->names));
        if (!value)
            signature->required = i + 1;
        signature->has_out = name != Py_None && PyUnicode_CompareWithASCIIString(name, "out") == 0;
    }
    Py_DECREF(variables);
    return 0;
}

static int find_parameter(const ow_signature *signature, PyObject *keyword)
{
    for (int i = signature->count - 1; i >= 0; i--)
        if (PyTuple_GET_ITEM(signature->names, i) == keyword)
            return i;
    /* Keywords that were built at run time are not interned. */
    for (int i = 0; i < signature->count; i++) {
        PyObject *name = PyTuple_GET_ITEM(signature->names, i);
        if (name != Py_None && PyUnicode_Check(keyword) && PyUnicode_Compare(name, keyword) == 0)
            return i;
    }
    return -1;
}

__attribute__((noinline)) static bool bind_any(const ow_signature *signature, PyObject *const *args,
                                               Py_ssize_t nargs, PyObject *keywords,
                                               PyObject **values, PyObject **rest)
{
    Py_ssize_t given = Py_MIN(nargs, signature->positional);
    for (int i = 0; i < signature->count; i++)
        values[i] = i < given ? args[i] : NULL;
    if (signature->variadic) {
        if (!(values[signature->positional] = *rest = PyTuple_New(nargs - given))) {
            PyErr_Clear();
            return false;
        }
        for (Py_ssize_t i = given; i < nargs; i++)
            PyTuple_SET_ITEM(*rest, i - given, Py_NewRef(args[i]));
    } else if (nargs > given) {
        return false;
    }
    for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); k++) {
        int i = find_parameter(signature, PyTuple_GET_ITEM(keywords, k));
        if (i < 0 || values[i])
            return false;
        values[i] = args[nargs + k];
    }
    for (Py_ssize_t i = given; i < signature->count; i++) {
        if (!values[i])
            values[i] = PyTuple_GET_ITEM(signature->defaults, i);
        if (values[i] == signature->names)
            return false;
    }
    return true;
}

bool ow_bind(const ow_signature *signature, PyObject *const *args, Py_ssize_t nargs,
             PyObject *keywords, PyObject **values, PyObject **rest)
{
    Py_ssize_t given = Py_MIN(nargs, signature->positional);
    if (!keywords && !signature->variadic) {
        for (Py_ssize_t i = 0; i < signature->count; i++)
            values[i] = i < given ? args[i] : PyTuple_GET_ITEM(signature->defaults, i);
        return nargs == given && nargs >= signature->required;
    }
    return bind_any(signature, args, nargs, keywords, values, rest);
}
