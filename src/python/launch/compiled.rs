//! What the compiler found out about one variant, and its binaries once they are loaded.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};

use super::binary::Binary;
use super::guard::Guard;
use crate::python::deep_stack::call_on_deep_stack;
use crate::python::packing::{Usage, Viewed};

/// How to launch one variant of a kernel.
#[pyclass(frozen, module = "cubecl._core")]
pub struct Compiled {
    pub(super) usage: Usage,
    guards: Box<[Guard]>,
    is_reused: AtomicBool,
    load: Py<PyAny>,
    /// Indexed by whether the buffers may overlap.
    binaries: [OnceLock<Py<Binary>>; 2],
}

#[pymethods]
impl Compiled {
    #[new]
    #[pyo3(signature = (written, ranks, min_ranks, guards, load, views=Vec::new()))]
    fn new<'py>(
        written: Vec<bool>,
        ranks: Vec<Option<usize>>,
        min_ranks: Vec<usize>,
        guards: Vec<(Bound<'py, PyAny>, String, Bound<'py, PyTuple>)>,
        load: Py<PyAny>,
        views: Vec<(usize, bool, u64)>,
    ) -> PyResult<Self> {
        let count = written.len();
        if ranks.len() != count || min_ranks.len() != count || views.iter().any(|it| it.0 >= count)
        {
            let message = "written, ranks and min_ranks need one entry for each buffer";
            return Err(PyValueError::new_err(message));
        }
        let guards = guards.into_iter();
        let guards =
            guards.map(|(scope, name, expected)| Guard::new(scope, &name, expected.iter().next()));
        let ranks = ranks.into_iter().zip(min_ranks);
        let ranks = ranks
            .map(|(exact, least)| (exact.unwrap_or(0).max(least), exact.unwrap_or(usize::MAX)));
        let written = (0..written.len()).filter(|&index| written[index]);
        let views = (views.into_iter()).map(|(index, dense_rows, counted_in)| Viewed {
            index,
            dense_rows,
            counted_in,
        });
        Ok(Self {
            usage: Usage {
                written: written.collect(),
                ranks: ranks.collect(),
                views: views.collect(),
            },
            guards: guards.collect::<PyResult<_>>()?,
            is_reused: AtomicBool::new(false),
            load,
            binaries: Default::default(),
        })
    }

    /// Whether it has served a launch other than the one that it was made for.
    #[getter]
    fn is_reused(&self) -> bool {
        self.is_reused.load(Ordering::Relaxed)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.guards
            .iter()
            .try_for_each(|guard| guard.traverse(visit))?;
        (self.binaries.iter()).try_for_each(|binary| visit.call(binary.get()))?;
        visit.call(&self.load)
    }
}

impl Compiled {
    /// Whether every name that the kernel used still means what it did.
    #[inline(always)]
    pub fn is_current(&self, py: Python<'_>) -> bool {
        for guard in &self.guards {
            if !guard.holds(py) {
                return false;
            }
        }
        true
    }

    #[inline(always)]
    pub fn mark_reused(&self) {
        self.is_reused.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn binary(&self, may_overlap: bool) -> Option<&Binary> {
        self.binaries[usize::from(may_overlap)].get().map(Py::get)
    }

    /// Runs Python code, after which [`Self::binary`] has an answer.
    #[cold]
    pub fn load(&self, py: Python<'_>, may_overlap: bool) -> PyResult<()> {
        let args = PyTuple::new(py, [may_overlap])?;
        let binary = call_on_deep_stack(self.load.bind(py), &args)?.extract()?;
        // Another thread may have been first, with the same binary.
        let _ = self.binaries[usize::from(may_overlap)].set(binary);
        Ok(())
    }
}
