//! What DLPack leaves out of a torch tensor: lazy views, autograd and the storage's bounds.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyTuple};

use super::{Argument, ArgumentError, ArgumentResult, ArrayView, Extent, Getter};

/// A view of freed storage has its offset for an address. That storage once existed, so the offset
/// is under these 64 TiB, while Linux maps most memory above them.
pub(super) const LOWEST_SURE_ADDRESS: usize = 1 << 46;

pub(super) struct Torch {
    /// `Tensor` and `Parameter`.
    plain_classes: [Py<PyAny>; 2],
    requires_grad: Getter,
    /// These three are the methods of torch's C class, so a subclass's override is not called.
    is_neg: Py<PyAny>,
    is_conj: Py<PyAny>,
    storage_offset: Py<PyAny>,
    is_grad_enabled: Py<PyAny>,
    increment_version: Py<PyAny>,
    /// Whether that takes a sequence of tensors, as it does from torch 2.5 on.
    increments_many: bool,
    current_stream: Py<PyAny>,
}

impl Torch {
    /// With a torch tensor in hand, torch is already imported.
    pub fn get(py: Python<'_>) -> PyResult<&'static Self> {
        static TORCH: PyOnceLock<Torch> = PyOnceLock::new();
        TORCH.get_or_try_init(py, || {
            let torch = py.import("torch")?;
            let base = torch.getattr("Tensor")?.getattr("__base__")?;
            // The public function is a few lines of Python around the private one.
            let increment_version = (torch.getattr("_C"))
                .and_then(|private| private.getattr("_increment_version"))
                .or_else(|_| {
                    py.import("torch.autograd.graph")?
                        .getattr("increment_version")
                })?;
            Ok(Self {
                plain_classes: [
                    torch.getattr("Tensor")?.unbind(),
                    torch.getattr("nn")?.getattr("Parameter")?.unbind(),
                ],
                requires_grad: Getter::new(&base, "requires_grad")?,
                is_neg: base.getattr("is_neg")?.unbind(),
                is_conj: base.getattr("is_conj")?.unbind(),
                storage_offset: base.getattr("storage_offset")?.unbind(),
                is_grad_enabled: torch.getattr("is_grad_enabled")?.unbind(),
                increments_many: increment_version.call1(((),)).is_ok(),
                increment_version: increment_version.unbind(),
                current_stream: torch.getattr("cuda")?.getattr("current_stream")?.unbind(),
            })
        })
    }

    #[inline]
    pub fn refuse_negated(&self, tensor: Argument<'_, '_>) -> ArgumentResult<()> {
        if is_true(&call(&self.is_neg, tensor)?) {
            return Err(lazy_view("negated", "neg"));
        }
        Ok(())
    }

    /// Only complex tensors are conjugated, so only a complex parameter has to ask.
    pub fn refuse_conjugated(&self, tensor: Argument<'_, '_>) -> ArgumentResult<()> {
        if is_true(&call(&self.is_conj, tensor)?) {
            return Err(lazy_view("conjugate", "conj"));
        }
        Ok(())
    }

    /// Whether autograd would have to record a write.
    #[inline]
    pub fn is_recorded(&self, tensor: Argument<'_, '_>) -> PyResult<bool> {
        let py = tensor.py();
        let requires_grad = (self.requires_grad.get(&tensor)).ok_or_else(|| PyErr::fetch(py))?;
        Ok(is_true(&requires_grad) && is_true(&self.is_grad_enabled.bind(py).call0()?))
    }

    /// Whether its storage has had memory at some time. That of a subclass such as `FakeTensor` need
    /// not have, and can be of any size.
    #[inline(always)]
    pub fn was_allocated(&self, tensor: Argument<'_, '_>) -> bool {
        let class = tensor.get_type_ptr().cast();
        self.plain_classes.iter().any(|it| it.as_ptr() == class)
    }

    /// Where `tensor` lies in its storage. The storage's size takes two more calls into
    /// torch, of some 60 ns each, so it is asked for only `with_size`. Python code may run.
    #[inline]
    pub fn placement(&self, tensor: Argument<'_, '_>, with_size: bool) -> PyResult<Placement> {
        let py = tensor.py();
        let size = || {
            let storage = tensor.call_method0(intern!(py, "untyped_storage"))?;
            storage.call_method0(intern!(py, "nbytes"))?.extract()
        };
        Ok(Placement {
            offset: call(&self.storage_offset, tensor)?.extract()?,
            storage_bytes: with_size.then(size).transpose()?,
        })
    }

    /// The better account of why `tensor` could not be read.
    #[cold]
    pub fn explain(tensor: Argument<'_, '_>, error: ArgumentError) -> ArgumentError {
        match tensor.call_method0("is_conj").and_then(|it| it.is_truthy()) {
            Ok(true) => lazy_view("conjugate", "conj"),
            _ => error,
        }
    }

    /// Tells autograd of a write, so that a backward pass that needs the old values raises.
    pub fn mark_written(&self, tensor: Argument<'_, '_>) -> PyResult<()> {
        if !self.increments_many {
            return call(&self.increment_version, tensor).map(drop);
        }
        let tensors = PyTuple::new(tensor.py(), [tensor])?;
        call(&self.increment_version, tensors.as_any().as_borrowed()).map(drop)
    }

    /// For releases without the C exchange API.
    pub fn current_stream(&self, py: Python<'_>, ordinal: u32) -> PyResult<usize> {
        let stream = self.current_stream.bind(py).call1((ordinal,))?;
        stream.getattr(intern!(py, "cuda_stream"))?.extract()
    }
}

/// Where a tensor lies in its storage.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    /// In elements.
    offset: usize,
    storage_bytes: Option<usize>,
}

impl Placement {
    /// Refuses a view of memory that is not there.
    ///
    /// torch exports the storage's address plus the view's offset, even if the storage has no
    /// memory. After `x.untyped_storage().resize_(0)`, the floats `x[4:]` are at address 16.
    #[inline]
    pub fn check(self, view: &ArrayView<'_>, extent: Extent) -> ArgumentResult<()> {
        let start = self.offset.saturating_mul(view.element_size());
        if view.address == start {
            return Err(ArgumentError::wrong_value(
                "expected a tensor that has memory, got a view of storage that has none, as under \
                 FakeTensorMode or after untyped_storage().resize_(0)",
            ));
        }
        let end = start.saturating_add(extent.span as usize * view.element_size());
        match self.storage_bytes {
            Some(size) if size < end => Err(ArgumentError::wrong_value(format_args!(
                "expected a tensor that lies within its storage, got one that needs {end} bytes of \
                 a storage that was resized to {size}"
            ))),
            _ => Ok(()),
        }
    }
}

/// `function(argument)`. Under the stable ABI of Python 3.11, PyO3's `call1` would make a tuple.
#[inline(always)]
fn call<'py>(function: &Py<PyAny>, argument: Argument<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    let end = std::ptr::null_mut::<pyo3::ffi::PyObject>();
    // SAFETY: both objects are alive. The result is a new reference, or null with an exception set.
    unsafe {
        let result =
            pyo3::ffi::PyObject_CallFunctionObjArgs(function.as_ptr(), argument.as_ptr(), end);
        Bound::from_owned_ptr_or_err(argument.py(), result)
    }
}

#[inline(always)]
fn is_true(flag: &Bound<'_, PyAny>) -> bool {
    !flag.is(PyBool::new(flag.py(), false))
}

#[cold]
fn lazy_view(kind: &str, method: &str) -> ArgumentError {
    ArgumentError::wrong_value(format_args!(
        "expected a tensor whose memory holds its values, got a {kind} view; pass \
         x.resolve_{method}()"
    ))
}
