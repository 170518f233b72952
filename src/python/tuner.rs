//! The warm call of a function that `autotune` has tuned.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, ffi, intern};
use smallvec::SmallVec;

use super::GilCell;
use super::arguments::{
    Access, Argument, ArrayView, NdarrayType, Scalar, Source, is_numpy_scalar, may_be_array,
    with_view,
};
use super::launch::WordMap;
use crate::abi::ScalarType;

/// What tells the kinds of calls apart. It is the same in every process.
type Key = SmallVec<[u64; 64]>;

/// Arrays in tuples, lists and dataclasses that nest deeper than this are not looked at.
const MAX_DEPTH: usize = 4;

/// Each value opens with one of these, in the low byte of a word.
enum Tag {
    Other,
    Bool,
    Text,
    Array,
    Sequence,
    /// Pairs of a name and a value follow.
    Keywords,
}

/// Calls a function with the choice that suits its arguments. A subclass finds that choice with
/// `_choose(args, kwargs)`, which a warm call does not use.
#[pyclass(frozen, subclass, module = "cubecl._core")]
struct Tuner {
    function: Py<PyAny>,
    /// Of the keyword parameters that a choice has values for.
    names: Vec<Py<PyString>>,
    ndarray: NdarrayType,
    choices: GilCell<WordMap<Py<PyDict>>>,
}

#[pymethods]
impl Tuner {
    #[new]
    fn new(py: Python<'_>, function: Py<PyAny>, names: Vec<Py<PyString>>) -> PyResult<Self> {
        Ok(Self {
            function,
            names,
            ndarray: NdarrayType::get(py)?,
            choices: GilCell::default(),
        })
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, tuner) = (this.py(), this.get());
        let function = tuner.function.bind(py);
        let (mut key, mut given) = (Key::new(), 0);
        for argument in args.iter_borrowed() {
            encode(tuner.ndarray, argument, MAX_DEPTH, &mut key)?;
        }
        if let Some(kwargs) = kwargs {
            for name in &tuner.names {
                given += usize::from(kwargs.contains(name)?);
            }
            if given == tuner.names.len() {
                return function.call(args, Some(kwargs));
            }
            key.push(Tag::Keywords as u64);
            for (name, value) in kwargs {
                encode(tuner.ndarray, name.as_borrowed(), 0, &mut key)?;
                encode(tuner.ndarray, value.as_borrowed(), MAX_DEPTH, &mut key)?;
            }
        }
        let known = (tuner.choices.borrow(py).get(&*key)).map(|choice| choice.bind(py).clone());
        let choice = match known {
            Some(choice) => choice,
            None => {
                let kwargs = kwargs.map_or_else(|| Ok(PyDict::new(py)), |it| it.copy())?;
                let choice = this.call_method1(intern!(py, "_choose"), (args, kwargs))?;
                let choice = choice.cast_into::<PyDict>()?.copy()?;
                // The key leaves out the values of choices that the caller has made.
                if given == 0 {
                    let entry = choice.clone().unbind();
                    let replaced = tuner.choices.borrow_mut(py).insert(key[..].into(), entry);
                    drop(replaced);
                }
                choice
            }
        };
        let Some(kwargs) = kwargs else {
            return function.call(args, Some(&choice));
        };
        let all = kwargs.copy()?;
        all.update(choice.as_mapping())?;
        function.call(args, Some(&all))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let choices = self.choices.traverse(&visit);
        (choices.iter().flat_map(|it| it.values())).try_for_each(|choice| visit.call(choice))?;
        visit.call(&self.function)
    }
}

/// Appends the words of `value` to `key`. Python code may run.
#[inline(always)]
fn encode(
    ndarray: NdarrayType,
    value: Argument<'_, '_>,
    depth: usize,
    key: &mut Key,
) -> PyResult<()> {
    // SAFETY: the view is used at once.
    if let Some(Ok(view)) = ndarray.cast(value).map(|array| unsafe { array.view() }) {
        encode_array(&view, key);
    } else if value.is_exact_instance_of::<PyFloat>() || value.is_exact_instance_of::<PyInt>() {
        key.push(Tag::Other as u64);
    } else {
        encode_other(ndarray, value, depth, key)?;
    }
    Ok(())
}

#[inline(always)]
fn encode_array(view: &ArrayView<'_>, key: &mut Key) {
    let (element, rank) = (u64::from(view.element.code()), view.rank() as u64);
    key.push(view.device.id() << 24 | rank << 16 | element << 8 | Tag::Array as u64);
    // 0 stays apart from 1, as nothing is learnt by tuning on an empty array.
    let rounded = |extent: u64| extent.wrapping_sub(1).leading_zeros().into();
    view.shape().for_each(|extent| key.push(rounded(extent)));
}

fn encode_other(
    ndarray: NdarrayType,
    value: Argument<'_, '_>,
    depth: usize,
    key: &mut Key,
) -> PyResult<()> {
    if value.is_instance_of::<PyBool>() || is_numpy_bool(value)? {
        key.push(u64::from(value.is_truthy()?) << 8 | Tag::Bool as u64);
    } else if let Ok(text) = value.cast::<PyString>() {
        let text = text.to_string_lossy();
        key.push((text.len() as u64) << 8 | Tag::Text as u64);
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &it| word << 8 | u64::from(it));
        key.extend(text.as_bytes().chunks(8).map(word));
    } else if depth > 0 && (value.is_instance_of::<PyTuple>() || value.is_instance_of::<PyList>()) {
        let items = value
            .py()
            .get_type::<PyTuple>()
            .call1((value,))?
            .cast_into::<PyTuple>()?;
        key.push((items.len() as u64) << 8 | Tag::Sequence as u64);
        for item in items.iter_borrowed() {
            encode(ndarray, item, depth - 1, key)?;
        }
    } else {
        let outline = |_: &Source, view: &ArrayView<'_>| {
            encode_array(view, key);
            Ok(true)
        };
        let is_array = may_be_array(value)
            .and_then(|may| Ok(may && with_view(value, Access::Outline, outline)?));
        if is_array.or_else(|error| error.dismiss(value.py()).map(|()| false))? {
            return Ok(());
        }
        let Some(names) = dataclass_fields(value).filter(|_| depth > 0) else {
            key.push(Tag::Other as u64);
            return Ok(());
        };
        key.push((names.len() as u64) << 8 | Tag::Sequence as u64);
        for name in names {
            match value.getattr_opt(name.str()?)? {
                Some(field) => encode(ndarray, field.as_borrowed(), depth - 1, key)?,
                None => key.push(Tag::Other as u64),
            }
        }
    }
    Ok(())
}

/// The names of a dataclass's fields. This makes no exception for another object, and so is quick.
fn dataclass_fields<'py>(value: Argument<'_, 'py>) -> Option<Bound<'py, PyList>> {
    let name = intern!(value.py(), "__dataclass_fields__");
    // SAFETY: the function takes any object, and raises nothing.
    if unsafe { ffi::PyObject_HasAttr(value.as_ptr(), name.as_ptr()) } == 0 {
        return None;
    }
    Some(value.getattr(name).ok()?.cast::<PyDict>().ok()?.keys())
}

fn is_numpy_bool(value: Argument<'_, '_>) -> PyResult<bool> {
    let read = || Scalar::read(value).is_ok_and(|it| it.numpy_type == Some(ScalarType::Bool));
    Ok(is_numpy_scalar(value)? && read())
}

/// The part of a call's key that stands for one argument.
#[pyfunction]
fn tuning_key<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    let (py, mut key) = (value.py(), Key::new());
    encode(
        NdarrayType::get(py)?,
        value.as_borrowed(),
        MAX_DEPTH,
        &mut key,
    )?;
    Ok(PyBytes::new(py, bytemuck::cast_slice(&key)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Tuner>()?;
    module.add_function(wrap_pyfunction!(tuning_key, module)?)
}
