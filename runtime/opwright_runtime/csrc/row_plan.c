/* A RowPlan: a row program or a scan, bound to the shapes, dtypes and params of a kind of call. */
#include "core.h"

#include <stddef.h>

#include "plan.h"
#include "results.h"
#include "rows.h"
#include "threads.h"
#include "tuning.h"

typedef struct {
    PyObject_HEAD
    vectorcallfunc call;
    int ndim, arguments, results;
    int lead;     /* how many elements a scan's result has in front, which the caller fills */
    bool ordered; /* whether the folded elements must be met in C order */
    uint64_t folded;
    ptrdiff_t shape[OW_MAX_DIMS];
    ow_program program;
    ow_small small;
} row_plan;

static bool has_axis(const row_plan *plan, const ow_slot *slot, int axis)
{
    return slot->level != OW_DROPPED || !(plan->folded >> axis & 1);
}

static ptrdiff_t length_of(const row_plan *plan, const ow_slot *slot, int axis)
{
    return slot->level != OW_ELEMENT && plan->folded >> axis & 1 ? 1 : plan->shape[axis];
}

/* Broadcasts an array to its slot's shape. `extra` is what a scan's result is longer by. */
static int take_array(const row_plan *plan, const ow_slot *slot, PyArrayObject *source,
                      ow_array *array, int extra)
{
    array->data = PyArray_BYTES(source);
    array->aligned = PyArray_ISALIGNED(source);
    array->format = (ow_format){ow_type_of(PyArray_DESCR(source)), slot->via, slot->loop,
                                PyArray_ISBYTESWAPPED(source)};
    bool fits = array->format.stored != OW_TYPES;
    int own = PyArray_NDIM(source);
    for (int axis = plan->ndim - 1; axis >= 0; axis--) {
        array->strides[axis] = 0;
        if (!own || !has_axis(plan, slot, axis))
            continue;
        ptrdiff_t length = PyArray_DIM(source, --own), stride = PyArray_STRIDE(source, own);
        if (plan->folded >> axis & 1) {
            array->data += extra * stride;
            length -= extra;
        }
        fits &= length == 1 || length == length_of(plan, slot, axis);
        array->strides[axis] = length == 1 ? 0 : stride;
    }
    if (fits && !own)
        return 0;
    PyErr_SetString(PyExc_ValueError, "an array does not fit the plan that it was given to");
    return -1;
}

static int take_input(const row_plan *plan, const ow_slot *slot, PyObject *argument,
                      ow_array *array, ow_scalar *scalar)
{
    if (ow_is_array(argument))
        return take_array(plan, slot, (PyArrayObject *)argument, array, 0);
    *array =
        (ow_array){.data = (char *)scalar, .format = {slot->loop, slot->loop, slot->loop, false}};
    return ow_convert_scalar(scalar, slot->loop, slot->via, argument);
}

static PyObject *new_output(const row_plan *plan, const ow_slot *slot, const int *order)
{
    npy_intp shape[OW_MAX_DIMS];
    int ndim = 0;
    for (int axis = 0; axis < plan->ndim; axis++)
        if (has_axis(plan, slot, axis))
            shape[ndim++] = length_of(plan, slot, axis) + (plan->folded >> axis & 1) * plan->lead;
    return ow_new_result(slot->via, ndim, shape, slot->level == OW_ELEMENT ? order : NULL);
}

/* It starts at the first folded axis, and those lie in the order that the grid meets them. */
static PyObject *new_sums(const row_plan *plan, const ow_slot *slot, const int *order)
{
    npy_intp shape[OW_MAX_DIMS];
    int own_order[OW_MAX_DIMS], ndim = 0;
    int skipped = plan->folded ? __builtin_ctzll(plan->folded) : plan->ndim;
    for (int axis = 0; axis < plan->ndim; axis++) {
        if (axis >= skipped)
            shape[axis - skipped] = plan->folded >> axis & 1 ? plan->shape[axis] : 1;
        if (order && order[axis] >= skipped)
            own_order[ndim++] = order[axis] - skipped;
    }
    return ow_new_result(slot->via, plan->ndim - skipped, shape, order ? own_order : NULL);
}

/* The input that is broadcast along the fewest axes decides the layout. */
static const ow_array *principal(const row_plan *plan, const ow_grid *grid)
{
    const ow_array *best = grid->arrays;
    int most = -1;
    for (int index = 0; index < plan->program.slot_count; index++) {
        const ow_slot *slot = &plan->program.slots[index];
        if (slot->role != OW_INPUT)
            continue;
        int axes = 0;
        for (int axis = 0; axis < plan->ndim; axis++)
            axes += grid->arrays[slot->array].strides[axis] != 0;
        if (axes > most)
            most = axes, best = &grid->arrays[slot->array];
    }
    return best;
}

/* Makes each of `results` that is NULL. */
static int run(const row_plan *plan, PyObject *const *arguments, PyObject **results)
{
    const ow_program *program = &plan->program;
    const ow_slot *slots = program->slots, *end = slots + program->slot_count;
    ow_grid grid;
    ow_scalar scalars[OW_MAX_ARRAYS];
    grid.count = grid.arrays[0].strides[0] = 0;
    for (const ow_slot *slot = slots; slot < end; slot++) {
        grid.count += slot->role <= OW_OUTPUT;
        if (slot->role == OW_INPUT &&
            take_input(plan, slot, arguments[slot->position], &grid.arrays[slot->array],
                       &scalars[slot->array]) < 0)
            return -1;
    }
    int order[OW_MAX_DIMS];
    ow_sort_axes(order, plan->ndim, principal(plan, &grid)->strides);
    for (const ow_slot *slot = slots; slot < end; slot++) {
        if (slot->role != OW_OUTPUT)
            continue;
        PyObject **result = &results[slot->position];
        if ((!*result && !(*result = new_output(plan, slot, order))) ||
            take_array(plan, slot, (PyArrayObject *)*result, &grid.arrays[slot->array],
                       plan->lead) < 0)
            return -1;
    }
    ow_lay_out(&grid, plan->ndim, plan->shape, plan->folded, order, plan->ordered);
    if (!program->scan)
        ow_cut_for_stages(program, &grid);

    void *sums[OW_MAX_SLOTS];
    for (const ow_slot *slot = slots; slot < end; slot++) {
        if (slot->role != OW_SUMMED)
            continue;
        if (!(results[slot->position] = new_sums(plan, slot, plan->ordered ? NULL : order)))
            return -1;
        sums[slot - slots] = PyArray_DATA((PyArrayObject *)results[slot->position]);
    }

    double work = ow_row_work(program, &grid);
    int threads = ow_threads_for(work);
    PyThreadState *released = work > OW_WORK_WITH_GIL ? PyEval_SaveThread() : NULL;
    int status = program->scan ? ow_run_scan(program, &grid, threads)
                               : ow_run_stages(program, &grid, sums, threads);
    if (released)
        PyEval_RestoreThread(released);
    if (status < 0)
        PyErr_NoMemory();
    return status;
}

static int run_small(const row_plan *plan, PyObject *const *arguments, PyObject **results)
{
    const ow_program *program = &plan->program;
    _Alignas(64) char memory[OW_ROW_STACK_BYTES];
    for (int index = 0; index < program->slot_count; index++) {
        const ow_slot *slot = &program->slots[index];
        ow_array array;
        ow_scalar scalar;
        if (slot->role != OW_INPUT)
            continue;
        if (take_input(plan, slot, arguments[slot->position], &array, &scalar) < 0)
            return -1;
        ow_load_small(&plan->small, index, slot, &array, plan->ndim, plan->shape, plan->folded,
                      memory);
    }
    ow_run_small(&plan->small, program, memory);
    for (int index = 0; index < program->slot_count; index++) {
        const ow_slot *slot = &program->slots[index];
        if (slot->role != OW_OUTPUT && slot->role != OW_SUMMED)
            continue;
        PyObject *result = (slot->role == OW_OUTPUT ? new_output : new_sums)(plan, slot, NULL);
        if (!(results[slot->position] = result))
            return -1;
        ow_store_small(&plan->small, program, index, memory, PyArray_DATA((PyArrayObject *)result));
    }
    return 0;
}

static PyObject *call(PyObject *self, PyObject *const *arguments, size_t count, PyObject *keywords)
{
    const row_plan *plan = (row_plan *)self;
    if (keywords || PyVectorcall_NARGS(count) < plan->arguments)
        return PyErr_Format(PyExc_TypeError, "a plan takes %d arguments by position",
                            plan->arguments);
    PyObject *results[OW_MAX_SLOTS];
    for (int i = 0; i < plan->results; i++)
        results[i] = NULL;
    if ((plan->small.applies ? run_small : run)(plan, arguments, results) == 0)
        return plan->results == 1 ? results[0] : ow_pack_results(results, plan->results);
    for (int i = 0; i < plan->results; i++)
        Py_XDECREF(results[i]);
    return NULL;
}

static PyObject *call_into(PyObject *self, PyObject *const *arguments, Py_ssize_t count)
{
    const row_plan *plan = (row_plan *)self;
    PyObject *results[OW_MAX_SLOTS];
    if (count < plan->results + plan->arguments)
        return PyErr_Format(PyExc_TypeError, "a plan takes its outputs and then its inputs");
    for (int i = 0; i < plan->results; i++)
        if (!PyArray_Check(results[i] = arguments[i]))
            return PyErr_Format(PyExc_TypeError, "an output must be an array");
    return run(plan, arguments + plan->results, results) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"into", (PyCFunction)(void (*)(void))call_into, METH_FASTCALL,
     "Fills the arrays given first."},
    {0},
};

static int refuse(const char *what)
{
    PyErr_Format(PyExc_ValueError, "a row plan cannot have %s", what);
    return -1;
}

static int to_address(PyObject *number, void *address)
{
    *(void **)address = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

static int read_slot(row_plan *plan, ow_slot *slot, PyObject *item, int *arrays)
{
    PyArray_Descr *via, *loop;
    if (!PyArg_ParseTuple(item, "bbbO!O!O&", &slot->role, &slot->level, &slot->position,
                          &PyArrayDescr_Type, &via, &PyArrayDescr_Type, &loop, to_address,
                          &slot->adder))
        return -1;
    slot->via = ow_type_of(via);
    slot->loop = ow_type_of(loop);
    slot->array = *arrays;
    *arrays += slot->role <= OW_OUTPUT;
    if (slot->role == OW_INPUT)
        plan->arguments = Py_MAX(plan->arguments, slot->position + 1);
    plan->results += slot->role == OW_OUTPUT || slot->role == OW_SUMMED;
    bool known = slot->via != OW_TYPES && slot->loop != OW_TYPES && *arrays <= OW_MAX_ARRAYS;
    return known ? 0 : refuse("these slots");
}

static int read_step(ow_step *step, PyObject *item)
{
    const char *slots, *scalars;
    Py_ssize_t count, bytes;
    if (item == Py_None)
        return 0;
    if (!PyArg_ParseTuple(item, "O&O&iiiy#y#", to_address, &step->fast, to_address, &step->careful,
                          &step->lanes, &step->cost, &step->reads, &slots, &count, &scalars,
                          &bytes))
        return -1;
    if (count > OW_MAX_SLOTS)
        return refuse("so wide a loop");
    if (!(step->scalars = PyMem_Malloc(bytes)))
        return PyErr_NoMemory(), -1;
    memcpy(step->scalars, scalars, bytes);
    memcpy(step->slots, slots, step->count = (int)count);
    return 0;
}

static int read_stage(ow_stage *stage, PyObject *item)
{
    PyObject *elements, *folds, *rows, *lines;
    unsigned summed;
    if (!PyArg_ParseTuple(item, "OIO!OOI", &elements, &stage->needs, &PyTuple_Type, &folds, &rows,
                          &lines, &summed) ||
        read_step(&stage->elements, elements) < 0 || read_step(&stage->rows, rows) < 0 ||
        read_step(&stage->lines, lines) < 0)
        return -1;
    stage->sums = __builtin_popcount(summed);
    if (PyTuple_GET_SIZE(folds) > OW_MAX_FOLDS || stage->sums > stage->lines.count)
        return refuse("so many folds");
    const unsigned char *partials = stage->lines.slots + stage->lines.count - stage->sums;
    for (; stage->fold_count < PyTuple_GET_SIZE(folds); stage->fold_count++) {
        struct ow_fold *fold = &stage->folds[stage->fold_count];
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(folds, stage->fold_count), "O&bb", to_address,
                              &fold->reduction, &fold->source, &fold->target))
            return -1;
        fold->partial = summed >> stage->fold_count & 1 ? *partials++ : 0;
    }
    return 0;
}

static int read_plan(row_plan *plan, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"shape",   "folded", "slots", "stages", "cost",
                            "ordered", "scan",   "lead",  NULL};
    ow_program *program = &plan->program;
    PyObject *shape, *slots, *stages;
    unsigned long long folded;
    int ordered, arrays = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!KO!O!ip|O&i", names, &PyTuple_Type, &shape,
                                     &folded, &PyTuple_Type, &slots, &PyTuple_Type, &stages,
                                     &program->cost, &ordered, to_address, &program->scan,
                                     &plan->lead))
        return -1;
    if (PyTuple_GET_SIZE(shape) > OW_MAX_DIMS || PyTuple_GET_SIZE(slots) > OW_MAX_SLOTS ||
        PyTuple_GET_SIZE(stages) > OW_MAX_STAGES)
        return refuse("so many axes, slots or stages");
    plan->folded = folded;
    plan->ordered = ordered;
    for (; plan->ndim < PyTuple_GET_SIZE(shape); plan->ndim++)
        if ((plan->shape[plan->ndim] = PyLong_AsSsize_t(PyTuple_GET_ITEM(shape, plan->ndim))) < 1)
            return refuse("an empty axis");
    if (PyArray_OverflowMultiplyList(plan->shape, plan->ndim) < 0)
        return refuse("more elements than an index counts");
    for (; program->slot_count < PyTuple_GET_SIZE(slots); program->slot_count++)
        if (read_slot(plan, &program->slots[program->slot_count],
                      PyTuple_GET_ITEM(slots, program->slot_count), &arrays) < 0)
            return -1;
    if (!plan->arguments)
        return refuse("no input");
    if (!(program->stages = PyMem_Calloc(PyTuple_GET_SIZE(stages), sizeof(ow_stage))))
        return PyErr_NoMemory(), -1;
    while (program->stage_count < PyTuple_GET_SIZE(stages)) {
        int index = program->stage_count++;
        if (read_stage(&program->stages[index], PyTuple_GET_ITEM(stages, index)) < 0)
            return -1;
        program->stages[index].first_fold = program->fold_count;
        program->fold_count += program->stages[index].fold_count;
    }
    ow_plan_small(&plan->small, program, plan->ndim, plan->shape, plan->folded);
    return 0;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    row_plan *plan = (row_plan *)type->tp_alloc(type, 0);
    if (plan && read_plan(plan, args, keywords) < 0)
        Py_CLEAR(plan);
    if (plan)
        plan->call = call;
    return (PyObject *)plan;
}

static void destroy(PyObject *self)
{
    ow_program *program = &((row_plan *)self)->program;
    for (int index = 0; index < program->stage_count; index++) {
        PyMem_Free(program->stages[index].elements.scalars);
        PyMem_Free(program->stages[index].rows.scalars);
        PyMem_Free(program->stages[index].lines.scalars);
    }
    PyMem_Free(program->stages);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject ow_row_plan_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "opwright_runtime._core.RowPlan",
    .tp_doc = "A row program or a scan, bound to the shapes, dtypes and params of a kind of call.",
    .tp_basicsize = sizeof(row_plan),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_methods = methods,
    .tp_new = create,
    .tp_dealloc = destroy,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(row_plan, call),
};
