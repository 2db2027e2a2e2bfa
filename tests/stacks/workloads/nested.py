"""Spends three parts of its time under `heavy` and one under `light`, in many short calls."""

import os
import sys
import time


def step(value: int) -> int:
    return (value * 5 + 1) % 8191


def work(seconds: float) -> None:
    end, value = time.thread_time() + seconds, 1
    while time.thread_time() < end:
        for _ in range(500):
            value = step(value)


def heavy(unit: float) -> None:
    work(3 * unit)


def light(unit: float) -> None:
    work(unit)


print(os.getpid())
heavy(float(sys.argv[1]))
light(float(sys.argv[1]))
