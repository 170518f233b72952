//! Launches with nested arguments. Each way that they can nest has a launcher of its own, whose
//! parameters are the leaves.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};

use super::launcher::{Launcher, Order};
use crate::python::GilCell;
use crate::python::deep_stack::call_method_on_deep_stack;
use crate::python::fastcall::may_drop_objects;
use crate::python::packing::{Leaves, Patterns, Signature, unsteady};

/// The launcher for the leaves of arguments that match some patterns.
#[pyclass(frozen, module = "cubecl._core")]
struct Flat {
    patterns: Patterns,
    launcher: Launcher,
    /// It compiles that launcher's variants.
    owner: Py<PyAny>,
}

#[pymethods]
impl Flat {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.patterns.traverse(visit)?;
        self.launcher.traverse(visit)?;
        visit.call(&self.owner)
    }
}

impl Flat {
    #[inline(always)]
    fn split<'py>(&self, order: &Order<'_, 'py>, leaves: &mut Leaves<'py>) -> PyResult<bool> {
        (self.patterns).split(order.arguments, &self.launcher.signature, leaves)
    }
}

/// Those that a kernel's calls have needed. The one that was used last comes first.
#[derive(Default)]
pub struct Nestings(GilCell<Vec<Py<Flat>>>);

impl Nestings {
    /// `outer` is the signature that the order's arguments were bound to.
    #[inline(never)]
    pub fn launch(&self, outer: &Signature, order: &Order<'_, '_>) -> PyResult<()> {
        let (py, mut leaves) = (order.owner.py(), Leaves::default());
        let flat = match self.find(order, &mut leaves)? {
            Some(flat) => flat,
            None => self.add(outer, order, &mut leaves)?,
        };
        let Flat {
            launcher, owner, ..
        } = flat.get();
        launcher.run(&Order {
            owner: owner.bind(py),
            arguments: leaves.as_arguments(),
            ..*order
        })
    }

    /// Matching may run Python code that changes the list. At worst, one that is in it is missed.
    #[inline(always)]
    fn find<'py>(
        &self,
        order: &Order<'_, 'py>,
        leaves: &mut Leaves<'py>,
    ) -> PyResult<Option<Bound<'py, Flat>>> {
        let py = order.owner.py();
        let at = |index: usize| Some(self.0.borrow(py).get(index)?.bind(py).clone());
        for (index, flat) in (0..).map_while(at).enumerate() {
            if flat.get().split(order, leaves)? {
                if index > 0
                    && let Some(tried) = self.0.borrow_mut(py).get_mut(..=index)
                {
                    tried.rotate_right(1);
                }
                return Ok(Some(flat));
            }
        }
        Ok(None)
    }

    /// The owner's `_flatten(arguments)` refuses the arguments, or gives their patterns, the
    /// parameters and type variables of their leaves, and the owner of the launcher for those.
    #[cold]
    fn add<'py>(
        &self,
        outer: &Signature,
        order: &Order<'_, 'py>,
        leaves: &mut Leaves<'py>,
    ) -> PyResult<Bound<'py, Flat>> {
        let py = order.owner.py();
        may_drop_objects(py);
        let arguments = PyTuple::new(py, order.arguments)?;
        let described = call_method_on_deep_stack(order.owner, "_flatten", (arguments,))?;
        let (patterns, parameters, type_vars, owner): (Bound<'_, PyAny>, _, _, _) =
            described.extract()?;
        let signature =
            Signature::new(py, outer.name.clone(), outer.callee, parameters, type_vars)?;
        let flat = Flat {
            patterns: Patterns::new(&patterns)?,
            launcher: Launcher::new(py, signature),
            owner,
        };
        if !flat.split(order, leaves)? {
            return Err(unsteady(outer));
        }
        let flat = Bound::new(py, flat)?;
        let mut all = self.0.borrow_mut(py);
        if let Some(known) = all.iter().find(|it| it.get().owner.is(&flat.get().owner)) {
            return Ok(known.bind(py).clone());
        }
        all.insert(0, flat.clone().unbind());
        Ok(flat)
    }

    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let all = self.0.traverse(&visit);
        (all.iter().flat_map(|it| it.iter())).try_for_each(|flat| visit.call(flat))
    }

    pub fn clear(&self, py: Python<'_>) {
        let all = std::mem::take(&mut *self.0.borrow_mut(py));
        drop(all);
    }
}
