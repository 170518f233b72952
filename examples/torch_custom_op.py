"""SiLU as a torch custom op, with its gradient, on CUDA or CPU tensors."""

import torch

from cubecl import ABSOLUTE_POS, Array, Kernel, cube, f32
from cubecl.math import exp


@cube
def sigmoid(x: f32) -> f32:
    return 1.0 / (1.0 + exp(-x))


@cube
def forward(x: Array[f32], y: Array[f32]) -> None:
    i = ABSOLUTE_POS
    if i < len(y):
        y[i] = x[i] * sigmoid(x[i])


@cube
def backward(x: Array[f32], grad_y: Array[f32], grad_x: Array[f32]) -> None:
    i = ABSOLUTE_POS
    if i < len(grad_x):
        s = sigmoid(x[i])
        grad_x[i] = grad_y[i] * s * (1.0 + x[i] * (1.0 - s))


def elementwise(kernel: Kernel, *inputs: torch.Tensor) -> torch.Tensor:
    """Launch on the tensors' own device and, on CUDA, on torch's current stream."""
    out = inputs[0].new_empty(inputs[0].shape)
    kernel.launch_over(out.numel(), *(x.contiguous() for x in inputs), out)
    return out


@torch.library.custom_op("example::silu", mutates_args=())
def silu(x: torch.Tensor) -> torch.Tensor:
    return elementwise(forward, x)


@torch.library.custom_op("example::silu_backward", mutates_args=())
def silu_backward(x: torch.Tensor, grad_y: torch.Tensor) -> torch.Tensor:
    return elementwise(backward, x, grad_y)


# torch.compile traces with tensors that have no memory, and needs only the results' shapes.
silu.register_fake(lambda x: x.new_empty(x.shape))
silu_backward.register_fake(lambda x, grad_y: x.new_empty(x.shape))

silu.register_autograd(
    lambda ctx, grad_y: silu_backward(*ctx.saved_tensors, grad_y),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.linspace(-8, 8, 3000, device=device).reshape(30, 100).requires_grad_()
    y, expected = silu(x), torch.nn.functional.silu(x)
    torch.testing.assert_close(y, expected)
    torch.testing.assert_close(*(torch.autograd.grad(it.sum(), x) for it in (y, expected)))
    print(f"SiLU and its gradient match torch's on {device}")


if __name__ == "__main__":
    main()
