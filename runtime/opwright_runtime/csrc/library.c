/* The Library type: opens a shared library of kernels and finds its symbols. */
#include "core.h"

#include <dlfcn.h>

typedef struct {
    PyObject_HEAD
    void *handle; /* never closed, since plans hold bare addresses */
} ow_library;

static PyObject *library_new(PyTypeObject *type, PyObject *args, PyObject *kwargs)
{
    static char *keywords[] = {"path", NULL};
    PyObject *path;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O&:Library", keywords, PyUnicode_FSConverter,
                                     &path))
        return NULL;
    void *handle = dlopen(PyBytes_AS_STRING(path), RTLD_NOW | RTLD_LOCAL);
    const char *fault = handle ? NULL : dlerror();
    Py_DECREF(path);
    if (!handle)
        return PyErr_Format(PyExc_OSError, "%s", fault);
    ow_library *library = (ow_library *)type->tp_alloc(type, 0);
    if (library)
        library->handle = handle;
    return (PyObject *)library;
}

static void *find_symbol(PyObject *self, PyObject *symbol)
{
    const char *name;
    if (!PyArg_Parse(symbol, "s", &name))
        return NULL;
    void *address = dlsym(((ow_library *)self)->handle, name);
    if (!address)
        PyErr_SetObject(PyExc_KeyError, symbol);
    return address;
}

static PyObject *library_address(PyObject *self, PyObject *symbol)
{
    void *address = find_symbol(self, symbol);
    return address ? PyLong_FromVoidPtr(address) : NULL;
}

static PyObject *library_text(PyObject *self, PyObject *symbol)
{
    const char *text = find_symbol(self, symbol);
    return text ? PyUnicode_FromString(text) : NULL;
}

static PyMethodDef library_methods[] = {
    {"address", library_address, METH_O, "The address of a symbol."},
    {"text", library_text, METH_O, "The contents of a `const char symbol[]`."},
    {0},
};

PyTypeObject ow_library_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "opwright_runtime._core.Library",
    .tp_doc = "A shared library of kernels, which stays loaded for the life of the process.",
    .tp_basicsize = sizeof(ow_library),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = library_new,
    .tp_methods = library_methods,
};
