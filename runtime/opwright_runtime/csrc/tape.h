/* Tensors, and the nodes that record where each came from. Everything here needs the GIL.
 *
 * A node refers only to older nodes and never to a Tensor, so a graph has no cycles and is freed
 * with the last Tensor that leads to it. What an op's gradient is, is up to its Rule. */
#ifndef OPWRIGHT_TAPE_H
#define OPWRIGHT_TAPE_H

#include "plan.h"

typedef struct ow_node ow_node;
typedef struct ow_value ow_value;

/* What Tensors that share their elements have in common. */
typedef struct {
    Py_ssize_t tensors;
    bool exposed;    /* an array outside any Tensor may reach these elements */
    ow_value *saved; /* the values that backward will read from them */
    uint64_t edits;  /* counts changes to that list */
} ow_memory;

typedef struct ow_tensor {
    PyObject_HEAD
    PyObject *data, *weak_references;
    ow_node *node; /* NULL unless it requires a gradient */
    int slot;      /* which of the node's outputs it is */
    bool by_value; /* it may exchange exposed memory for a copy */
    ow_memory *memory;      /* NULL while it is unshared, unexposed and unsaved */
    struct ow_tensor *base; /* what a view is a view of, which is not a view */
    ow_node *base_node;     /* the base's node when the view's own was made */
} ow_tensor;

/* An input or output of a recorded call. */
struct ow_value {
    PyObject *object; /* a scalar, None, a saved array, or the phantom of one that was not saved */
    ow_node *source;  /* where an input's gradient goes */
    int slot;
    bool changed, copied;
    ow_memory *memory;
    ow_value *next, **link; /* its place in memory->saved */
};

/* How an input's gradient is found without Python, where it is not an output of the plan. */
enum { OW_ROUTE_ZERO = -1, OW_ROUTE_PASS = -2 };

typedef struct {
    PyObject_HEAD
    PyObject *follows; /* bytes: whether each input has a gradient */
    PyObject *saves;   /* bytes: whether each input and output is read by backward */
    PyObject *routes;  /* bytes, one for each input; NULL leaves it all to the `backward` method */
    PyObject *plan;    /* NULL, a Plan, or a function of the same arguments */
} ow_rule;

struct ow_node {
    PyObject_VAR_HEAD /* the size counts the inputs and the outputs */
    ow_rule *rule;    /* NULL for a leaf, or an argument of a function being differentiated */
    PyObject *grad;   /* what a leaf has accumulated */
    uint64_t birth;
    int inputs;
    bool leaf;
    bool settled; /* it depends only on the arguments of functions that have returned */
    /* For walks that run no Python code, and so cannot meet each other. */
    uint64_t walk;
    int cursor;
    Py_ssize_t position;
    ow_node *next;
    ow_value values[];
};

extern PyTypeObject ow_tensor_type, ow_node_type, ow_rule_type;
extern PyTypeObject *ow_tensor_class; /* the subclass that is instantiated */
extern _Thread_local bool ow_grad_disabled;
extern PyMethodDef ow_tensor_functions[], ow_sweep_functions[];

static inline bool ow_is_tensor(PyObject *object)
{
    return Py_IS_TYPE(object, ow_tensor_class);
}

/* Whether a view's base has had another history since the view's was recorded. */
static inline bool ow_is_stale(const ow_tensor *tensor)
{
    return tensor->base && tensor->base->node != tensor->base_node;
}

/* tensor.c. `ow_wrap` takes over the reference, and passes NULL on. */
ow_tensor *ow_wrap(PyObject *array);
int ow_make_view(ow_tensor *view, ow_tensor *of);

/* memory.c */
ow_memory *ow_memory_of(ow_tensor *tensor);
void ow_join_memory(ow_tensor *tensor, ow_memory *memory);
void ow_leave_memory(ow_tensor *tensor);
int ow_expose(ow_tensor *tensor);
void ow_note_change(ow_tensor *tensor);
/* Makes `value` hold the elements that an array or a Tensor has now. */
int ow_save(ow_value *value, PyObject *object);
void ow_forget(ow_value *value);
/* Whether the one reference that the caller knows of is the only way to the array's elements. */
bool ow_is_private(PyObject *array);
/* The first keeps what is broadcast so, and is then read-only. */
PyObject *ow_copy(PyObject *array);
PyObject *ow_copy_elements(PyObject *array);
/* A read-only view of an array's first element, repeated in the shape of `like`. */
PyObject *ow_spread(PyObject *array, PyObject *like);
/* Read-only ones with an array's shape and dtype, which take no memory. */
PyObject *ow_phantom(PyObject *array);

/* node.c. The inputs are Tensors, arrays, scalars or None; the outputs are given the node. */
int ow_record(ow_rule *rule, PyObject *const *inputs, int count, PyObject *const *outputs);
int ow_start_node(ow_tensor *tensor, ow_tensor *from, bool leaf);
/* A tuple of the node's values. With `graph`, arrays come as Tensors that have their history. */
PyObject *ow_restore(ow_node *node, bool graph);

#endif
