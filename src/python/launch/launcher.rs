//! One launch, from its arguments to its binary.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use super::compiled::Compiled;
use super::comptime::{Interner, Key};
use super::grid::{Axes, Grid, GridError};
use super::nested::Nestings;
use super::table::Table;
use super::variant::{Settings, Variant};
use super::{observer, sanitize};
use crate::python::arguments::{Access, Argument, ArgumentError, current_stream, read_stream};
use crate::python::deep_stack::call_method_on_deep_stack;
use crate::python::fastcall::Call;
use crate::python::packing::{
    Bindings, Callee, Frame, Inputs, Method, Options, Plan, Request, Signature,
};
use crate::runtime::{Device, Launch, Stream};

/// The state of a kernel. Its owner compiles a variant with `_compile_variant(variant)`.
pub struct Launcher {
    pub(super) signature: Signature,
    nestings: Nestings,
    interner: Interner,
    table: Table,
}

/// A call whose arguments are bound to the parameters.
pub(super) struct Order<'a, 'py> {
    pub owner: &'a Bound<'py, PyAny>,
    pub arguments: &'a [Argument<'a, 'py>],
    pub grid: Grid,
    pub stream: Option<Stream>,
    pub checked: bool,
}

impl Launcher {
    pub fn new(py: Python<'_>, signature: Signature) -> Self {
        Self {
            signature,
            nestings: Nestings::default(),
            interner: Interner::new(py),
            table: Table::default(),
        }
    }

    /// `launch(cube_count, cube_dim, /, *args, stream=None, **kwargs)`, or
    /// `launch_over(size, /, *args, cube_dim=None, stream=None, **kwargs)`.
    #[inline(always)]
    pub fn launch<'py>(
        &self,
        owner: &Bound<'py, PyAny>,
        method: Method,
        checked: bool,
        call: Call<'_, 'py>,
    ) -> PyResult<()> {
        let (py, signature) = (owner.py(), &self.signature);
        let blame = |(option, error): GridError| signature.blame_option(py, option, error);
        let (mut options, mut room) = (Options::default(), Bindings::new());
        let (grid, arguments);
        if method == Method::LaunchOver {
            let missing = || signature.misuse(py, method, "the size comes first, by position");
            let (&[size], call) = call.split_first().ok_or_else(missing)?;
            let size = Axes::read("size", size).map_err(blame)?;
            arguments = signature.bind(py, method, call, &mut options, &mut room)?;
            grid = Grid::covering(size, options.cube_dim).map_err(blame)?;
        } else {
            let problem = "the cube count and the cube dim come first, by position";
            let missing = || signature.misuse(py, method, problem);
            let (&[cube_count, cube_dim], call) = call.split_first().ok_or_else(missing)?;
            grid = Grid::read(cube_count, cube_dim).map_err(blame)?;
            arguments = signature.bind(py, method, call, &mut options, &mut room)?;
        }
        let stream = match options.stream {
            Some(given) => read_stream(given).map_err(|error| blame(("stream", error)))?,
            None => None,
        };
        let order = Order {
            owner,
            arguments,
            grid,
            stream,
            checked,
        };
        if signature.is_nested {
            return self.nestings.launch(signature, &order);
        }
        self.run(&order)
    }

    /// The order has an argument for each parameter, and none is nested.
    #[inline(always)]
    pub(super) fn run(&self, order: &Order<'_, '_>) -> PyResult<()> {
        let carry_out = |frame: &mut Frame| self.carry_out(frame, order);
        (self.signature.with_frame(order.owner.py(), carry_out)).map_err(|error| *error)
    }

    /// The error is boxed so that success is returned in a register.
    #[inline(never)]
    fn carry_out<'py>(&self, frame: &mut Frame, order: &Order<'_, 'py>) -> Result<(), Box<PyErr>> {
        let &Order {
            owner,
            arguments,
            ref grid,
            mut stream,
            checked,
        } = order;
        let (py, signature) = (owner.py(), &self.signature);
        let mut comptime = Key::new();
        for &position in &signature.comptime {
            (self.interner.encode(arguments[position], &mut comptime))
                .map_err(|error| signature.blame(py, position, error))?;
        }
        let (comptime, sanitize) = (&*comptime, sanitize::is_on()?);
        let access = if sanitize {
            Access::CheckedMemory
        } else {
            Access::Memory
        };
        let request = Request {
            units: grid.units,
            default_device: match (signature.callee, stream) {
                (Callee::Kernel(_), None) => Device::default(),
                _ => Device::FIRST_GPU,
            },
        };
        let (inputs, plans) = frame.read(py, signature, arguments, access, request, &mut stream)?;

        // What was compiled for this launch serves it, even if a name was rebound meanwhile.
        let mut fresh: Option<(Bound<'py, Variant>, Bound<'py, Compiled>)> = None;
        let observer = observer::get(py);
        let mut is_announced = observer.is_none();
        // Each `continue` follows Python code, after which the pointers are taken anew.
        loop {
            let plan = plans.pack(&inputs)?;
            let device = plan.form.device;
            if stream.is_some() && !device.has_streams() {
                return Err(needless_stream(py, signature).into());
            }
            let settings = Settings {
                cube_dim: grid.cube_dim,
                checked,
                sanitize: sanitize && device.can_sanitize(),
            };
            let found = match self.table.find(&inputs, plan, settings, comptime)? {
                Some(found) => found,
                None => {
                    let variant = Variant::new(&inputs, plan, settings, comptime, &self.interner)?;
                    let Some((_, made)) = fresh
                        .as_ref()
                        .filter(|it| it.0.get().key() == variant.key())
                    else {
                        fresh = Some(self.compile(owner, variant)?);
                        continue;
                    };
                    plan.check_ranks(&inputs, &made.get().usage)?;
                    made.clone()
                }
            };
            let compiled = found.get();
            if !compiled.usage.views.is_empty() {
                plan.check_views(&inputs, &compiled.usage)?;
            }
            let may_overlap = plan.check_written(&inputs, &compiled.usage)?;
            if grid.cubes == 0 {
                return Ok(());
            }
            let Some(binary) = compiled.binary(may_overlap) else {
                observer::compiling(py, &signature.name, || compiled.load(py, may_overlap))?;
                continue;
            };
            if binary.device != device {
                return Err(wrong_device(signature, device).into());
            }
            let written = &*compiled.usage.written;
            if !is_announced && let Some(observer) = &observer {
                observer::before(observer, written.iter().map(|&it| *inputs.array(it)))?;
                is_announced = true;
                continue;
            }
            if fresh.is_none() {
                compiled.mark_reused();
            }
            let launch = describe(&inputs, plan, grid, stream, settings.sanitize)?;
            // SAFETY: the binary was compiled for this variant, and the plan has just packed its
            // arguments, which passed the checks. The stream is the caller's word.
            let outcome = unsafe { binary.run(&launch, &inputs, observer.as_ref()) };
            if inputs.sources.is_empty() {
                return outcome;
            }
            // A launch that failed may have written in part.
            let mark = |&index: &usize| inputs.sources[index].mark_written(*inputs.array(index));
            return outcome.and(written.iter().try_for_each(mark).map_err(Box::new));
        }
    }

    #[cold]
    fn compile<'py>(
        &self,
        owner: &Bound<'py, PyAny>,
        variant: Variant,
    ) -> PyResult<(Bound<'py, Variant>, Bound<'py, Compiled>)> {
        let (py, name) = (owner.py(), &self.signature.name);
        let variant = Bound::new(py, variant)?;
        let compile = || call_method_on_deep_stack(owner, "_compile_variant", (&variant,));
        let compiled = observer::compiling(py, name, compile)?.cast_into::<Compiled>()?;
        if compiled.get().usage.ranks.len() != self.signature.buffer_count() {
            let message = format!("{name}: it was compiled for other buffers");
            return Err(PyValueError::new_err(message));
        }
        self.table.insert(&variant, &compiled);
        Ok((variant, compiled))
    }

    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.table.traverse(visit)?;
        self.nestings.traverse(visit)?;
        self.interner.traverse(visit)?;
        self.signature.traverse(visit)
    }

    pub fn clear(&self, py: Python<'_>) {
        self.table.clear(py);
        self.nestings.clear(py);
    }
}

/// Without a `stream`, a launch goes on the current one of the arrays' library.
#[inline(always)]
fn describe<'a>(
    inputs: &Inputs<'_, '_>,
    plan: &'a Plan,
    grid: &Grid,
    stream: Option<Stream>,
    serial: bool,
) -> PyResult<Launch<'a>> {
    let stream = match (stream, plan.form.device.ordinal()) {
        (None, Some(ordinal)) => current_stream(inputs.py, inputs.sources, ordinal)
            .map_err(|error| inputs.signature.blame_option(inputs.py, "stream", error))?,
        _ => stream.unwrap_or_default(),
    };
    Ok(Launch {
        buffers: &plan.addresses,
        info: &plan.words,
        uploaded_from: plan.uploaded_from,
        cube_count: grid.cube_count,
        cube_dim: grid.cube_dim,
        cubes: grid.cubes,
        serial,
        stream,
    })
}

#[cold]
fn needless_stream(py: Python<'_>, signature: &Signature) -> PyErr {
    let message = "a stream is for arrays on a CUDA device, and these are on the CPU; leave it out";
    signature.blame_option(py, "stream", ArgumentError::wrong_value(message))
}

#[cold]
fn wrong_device(signature: &Signature, device: Device) -> PyErr {
    let name = &signature.name;
    PyValueError::new_err(format!(
        "{name}: it loaded a binary that cannot run on {device}"
    ))
}
