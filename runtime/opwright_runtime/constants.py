"""The dtypes and constants of the standard namespace."""

import math

import numpy as np

bool = np.bool
int8 = np.int8
int16 = np.int16
int32 = np.int32
int64 = np.int64
uint8 = np.uint8
uint16 = np.uint16
uint32 = np.uint32
uint64 = np.uint64
float16 = np.float16
float32 = np.float32
float64 = np.float64
complex64 = np.complex64
complex128 = np.complex128

e = math.e
inf = math.inf
nan = math.nan
newaxis = None
pi = math.pi
