/* Makes a NumPy ufunc whose loops are plans. */
#include "plan.h"

#include <fenv.h>

/* Whether an element may depend on an earlier one's output, as in `reduce` and `accumulate`. */
static bool feeds_back(const ow_operand *input, const ow_operand *output, ptrdiff_t n)
{
    ptrdiff_t in_step = input->strides[0], out_step = output->strides[0];
    if (input->data == output->data && in_step == out_step)
        return out_step == 0;
    intptr_t in = (intptr_t)input->data, in_last = in + (n - 1) * in_step;
    intptr_t out = (intptr_t)output->data, out_last = out + (n - 1) * out_step;
    ptrdiff_t in_size = ow_size(input->format.stored), out_size = ow_size(output->format.stored);
    if (Py_MAX(in, in_last) + in_size <= Py_MIN(out, out_last) ||
        Py_MAX(out, out_last) + out_size <= Py_MIN(in, in_last))
        return false;
    if (in_step != out_step || out_step == 0)
        return true;
    /* Columns of one matrix interleave without touching. */
    ptrdiff_t period = labs(out_step), gap = ((in - out) % period + period) % period;
    return gap < out_size || gap + in_size > period;
}

static void run_loop(char **args, const npy_intp *dimensions, const npy_intp *steps, void *data)
{
    const ow_plan *plan = data;
    const ow_kernel *kernel = &plan->kernel;
    int count = kernel->inputs + kernel->outputs;
    ptrdiff_t n = dimensions[0], strides[count];
    ow_operand operands[count];
    int positions[count];
    bool serial = false;
    for (int k = 0; k < count; k++) {
        struct ow_port port = plan->ports[k];
        positions[k] = k < kernel->inputs ? port.argument : plan->arguments + k - kernel->inputs;
        strides[k] = steps[positions[k]];
        operands[k] = (ow_operand){
            args[positions[k]], &strides[k], {port.via, port.via, port.loop, false}, false};
        for (int input = 0; k >= kernel->inputs && input < kernel->inputs; input++) {
            operands[k].in_place |= operands[input].data == operands[k].data;
            serial |= feeds_back(&operands[input], &operands[k], n);
        }
    }

    /* NumPy would warn of any flag that is left set, the x87's included. */
    const int watched = FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW;
    int before = fetestexcept(watched);
    ow_outcome outcome = OW_DONE;
    for (ptrdiff_t done = 0; outcome == OW_DONE && done < n; done += serial ? 1 : n) {
        for (int k = 0; k < count; k++)
            operands[k].data = args[positions[k]] + done * steps[positions[k]];
        ptrdiff_t length = serial ? 1 : n;
        outcome = ow_drive(kernel, &(ow_space){1, count, &length, operands}, true);
    }
    int raised = fetestexcept(watched) & ~before;
    if (raised)
        feclearexcept(raised);

    if (outcome != OW_DONE) {
        PyGILState_STATE gil = PyGILState_Ensure();
        ow_report(outcome);
        PyGILState_Release(gil);
    }
}

/* Writes the type numbers of a plan's arguments and results, if it has the first plan's arity. */
static bool list_types(char *types, const ow_plan *plan, const ow_plan *first)
{
    const ow_kernel *kernel = &plan->kernel;
    if (plan->arguments != first->arguments || kernel->outputs != first->kernel.outputs)
        return false;
    const char unread = NPY_NOTYPE;
    memset(types, unread, plan->arguments);
    for (int k = 0; k < kernel->inputs + kernel->outputs; k++) {
        char number = (char)ow_dtypes[plan->ports[k].via]->type_num;
        char *type = k < kernel->inputs ? &types[plan->ports[k].argument]
                                        : &types[plan->arguments + k - kernel->inputs];
        if (k < kernel->inputs && *type != unread && *type != number)
            return false;
        *type = number;
    }
    return !memchr(types, unread, plan->arguments);
}

/* `kept` is (name, doc, plans). The ufunc takes it over, since it copies none of them. */
static PyObject *build(PyObject *kept, const char *name, const char *doc)
{
    PyObject *tuple = PyTuple_GET_ITEM(kept, 2);
    Py_ssize_t count = PyTuple_GET_SIZE(tuple);
    ow_plan **plans = (ow_plan **)PySequence_Fast_ITEMS(tuple);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!Py_IS_TYPE(plans[i], &ow_plan_type))
            return PyErr_Format(PyExc_TypeError, "%R is not a Plan", plans[i]);
    if (count == 0)
        return PyErr_Format(PyExc_ValueError, "a ufunc needs at least one plan");

    int inputs = plans[0]->arguments, outputs = plans[0]->kernel.outputs;
    PyUFuncGenericFunction *loops = PyArray_malloc(count * (sizeof *loops + inputs + outputs));
    if (!loops)
        return PyErr_NoMemory();
    char *types = (char *)(loops + count);
    bool agree = true;
    for (Py_ssize_t i = 0; agree && i < count; i++) {
        loops[i] = run_loop;
        agree = list_types(types + i * (inputs + outputs), plans[i], plans[0]);
    }
    PyObject *ufunc =
        agree ? PyUFunc_FromFuncAndData(loops, (void **)plans, types, (int)count, inputs, outputs,
                                        PyUFunc_None, name, doc, 0)
              : PyErr_Format(PyExc_ValueError, "the plans of a ufunc must have the same arguments "
                                               "and outputs, and read each argument as one dtype");
    if (!ufunc) {
        PyArray_free(loops);
        return NULL;
    }
    ((PyUFuncObject *)ufunc)->ptr = loops;
    ((PyUFuncObject *)ufunc)->obj = Py_NewRef(kept);
    return ufunc;
}

PyObject *ow_make_ufunc(PyObject *module OW_UNUSED, PyObject *args)
{
    const char *name, *doc;
    PyObject *plans;
    if (!PyArg_ParseTuple(args, "ssO:make_ufunc", &name, &doc, &plans))
        return NULL;
    PyObject *kept = Py_BuildValue("OON", PyTuple_GET_ITEM(args, 0), PyTuple_GET_ITEM(args, 1),
                                   PySequence_Tuple(plans));
    PyObject *ufunc = kept ? build(kept, name, doc) : NULL;
    Py_XDECREF(kept);
    return ufunc;
}
