/* The part of MicroPython's native module API that the export uses, implemented on CPython. */
#include <Python.h>
#include <setjmp.h>

typedef void *mp_obj_t;
typedef struct { PyObject *globals; } mp_obj_fun_bc_t;
typedef struct { void *buf; size_t len; } mp_buffer_info_t;
typedef struct { PyMethodDef method; } mock_function;

/* MicroPython raises an exception by a non-local jump. */
static jmp_buf mock_handler;

#define MP_BUFFER_READ PyBUF_SIMPLE
#define MP_ERROR_TEXT(text) text
#define MP_OBJ_FROM_PTR(function) PyCFunction_New((PyMethodDef *)(function), NULL)
#define MP_DYNRUNTIME_INIT_ENTRY
#define MP_DYNRUNTIME_INIT_EXIT return mp_const_none;
#define mp_const_none Py_NewRef(Py_None)
#define mp_obj_new_int PyLong_FromLong
#define mp_store_global(qstr, value) PyDict_SetItemString(self->globals, #qstr + sizeof "MP_QSTR", value)

static inline void mp_raise_ValueError(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    longjmp(mock_handler, 1);
}

static inline void mp_get_buffer_raise(mp_obj_t object, mp_buffer_info_t *buffer, int flags) {
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, flags)) longjmp(mock_handler, 1);
    *buffer = (mp_buffer_info_t){view.buf, (size_t)view.len};
    PyBuffer_Release(&view);
}

#define MP_DEFINE_CONST_FUN_OBJ_VAR_BETWEEN(object, min_count, max_count, function)           \
    PyObject *object##_thunk(PyObject *module, PyObject *tuple) {                             \
        mp_obj_t args[4];                                                                     \
        if (!PyArg_UnpackTuple(tuple, #object, min_count, max_count, args, args + 1, args + 2, \
                               args + 3)) return NULL;                                        \
        if (setjmp(mock_handler)) return NULL;                                                \
        return function(PyTuple_Size(tuple), args);                                           \
    }                                                                                         \
    static const mock_function object = {{#object, object##_thunk, METH_VARARGS}}
