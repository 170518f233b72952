//! An info buffer for known ranks, and the slots that a launch has to fill in it.

use super::layout::{ABSENT, Place};
use super::{AddressType, Field, Layout, Run, SlotOverflow};

/// A [`Layout`] for tensors of known ranks, which fix the place of every value.
pub struct Template {
    /// The ranks and the offsets of shapes and strides are in place. All else is zero.
    pub bytes: Vec<u8>,
    /// For each parameter.
    slots: Vec<Slots>,
}

#[derive(Clone, Copy)]
enum Slots {
    Scalar(ScalarSlot),
    Buffer(BufferSlots),
}

#[derive(Clone, Copy)]
pub struct ScalarSlot {
    /// Both in bytes.
    offset: usize,
    size: usize,
}

/// Counted in slots from the start of the buffer, or [`ABSENT`] where the format keeps nothing.
#[derive(Clone, Copy)]
pub struct BufferSlots {
    address_type: AddressType,
    buffer_len: usize,
    len: usize,
    /// These two are the first axis's.
    shape: usize,
    strides: usize,
}

impl Layout {
    /// `ranks` has an entry for each parameter. Those of scalars and arrays are ignored.
    pub fn template(&self, ranks: &[usize]) -> Template {
        let info = self.info();
        let (address_type, width) = (info.address_type(), info.address_type().size());
        let has_axes = |place: &Place| matches!(place, Place::Buffer(runs) if runs[Run::ShapeOffset as usize] != ABSENT);
        let tensors = self.places.iter().zip(ranks).filter(|it| has_axes(it.0));
        let total_rank = tensors.map(|(_, rank)| rank).sum();
        let mut bytes = vec![0; self.size(total_rank)];

        let (mut slots, mut earlier_axes) = (Vec::new(), 0);
        for (place, &rank) in self.places.iter().zip(ranks) {
            let runs = match *place {
                Place::Buffer(runs) => runs,
                Place::Scalar { offset, size, .. } => {
                    slots.push(Slots::Scalar(ScalarSlot { offset, size }));
                    continue;
                }
            };
            let shape_offset = info.dynamic_base() + earlier_axes;
            for (run, value) in [
                (Run::Rank, rank),
                (Run::ShapeOffset, shape_offset),
                (Run::StrideOffset, shape_offset + total_rank),
            ] {
                if runs[run as usize] != ABSENT {
                    let (offset, size) = (runs[run as usize] * width, width);
                    ScalarSlot { offset, size }.write(&mut bytes, value as u64);
                }
            }
            let (mut shape, mut strides) = (ABSENT, ABSENT);
            if has_axes(place) {
                shape = info.dynamic_offset() / width + earlier_axes;
                strides = shape + total_rank;
                earlier_axes += rank;
            }
            slots.push(Slots::Buffer(BufferSlots {
                address_type,
                buffer_len: runs[Run::BufferLen as usize],
                len: runs[Run::Len as usize],
                shape,
                strides,
            }));
        }
        Template { bytes, slots }
    }
}

/// Asking for a scalar at a buffer's position, or the reverse, is a bug in the caller, and panics.
impl Template {
    pub fn scalar(&self, position: usize) -> ScalarSlot {
        match self.slots[position] {
            Slots::Scalar(slot) => slot,
            Slots::Buffer(_) => unreachable!("parameter {position} is no scalar"),
        }
    }

    pub fn buffer(&self, position: usize) -> BufferSlots {
        match self.slots[position] {
            Slots::Buffer(slots) => slots,
            Slots::Scalar(_) => unreachable!("parameter {position} is no buffer"),
        }
    }
}

impl ScalarSlot {
    /// Writes `bits`, as [`ScalarType::encode`](super::ScalarType::encode) gives them, to a copy of
    /// the template's bytes.
    #[inline(always)]
    pub fn write(self, out: &mut [u8], bits: u64) {
        let out = &mut out[self.offset..];
        if self.size == 4 {
            return out[..4].copy_from_slice(&(bits as u32).to_ne_bytes());
        }
        match self.size {
            1 => out[0] = bits as u8,
            2 => out[..2].copy_from_slice(&(bits as u16).to_ne_bytes()),
            _ => out[..8].copy_from_slice(&bits.to_ne_bytes()),
        }
    }
}

/// The two lengths count vectors, but see [`Format::array_len_unit`](super::Format::array_len_unit).
/// `axes` are pairs of extent and stride, in scalar elements, as many
/// as the template was made for.
impl BufferSlots {
    /// Refuses a value that the format keeps, and that does not fit a slot.
    pub fn check(
        &self,
        buffer_len: u64,
        len: u64,
        axes: impl Iterator<Item = (u64, u64)>,
    ) -> Result<(), SlotOverflow> {
        let check = |slot, field, value| match value {
            _ if slot == ABSENT || value <= self.address_type.max_value() => Ok(()),
            _ => Err(SlotOverflow { field, value }),
        };
        check(self.buffer_len, Field::Static(Run::BufferLen), buffer_len)?;
        check(self.len, Field::Static(Run::Len), len)?;
        axes.enumerate().try_for_each(|(axis, (extent, stride))| {
            check(self.shape, Field::Shape(axis), extent)?;
            check(self.strides, Field::Stride(axis), stride)
        })
    }

    /// Writes whatever the format keeps of an array, tensor, tensor map or alias. The values are
    /// known to fit, or have passed [`Self::check`].
    #[inline(always)]
    pub fn write(
        &self,
        out: &mut [u8],
        buffer_len: u64,
        len: u64,
        axes: impl ExactSizeIterator<Item = (u64, u64)>,
    ) {
        match self.address_type {
            AddressType::U32 => self.write_as::<4>(out.as_chunks_mut().0, buffer_len, len, axes),
            AddressType::U64 => self.write_as::<8>(out.as_chunks_mut().0, buffer_len, len, axes),
        }
    }

    #[inline(always)]
    fn write_as<const WIDTH: usize>(
        &self,
        slots: &mut [[u8; WIDTH]],
        buffer_len: u64,
        len: u64,
        axes: impl ExactSizeIterator<Item = (u64, u64)>,
    ) {
        if let Some(slot) = slots.get_mut(self.buffer_len) {
            *slot = encode(buffer_len);
        }
        if let Some(slot) = slots.get_mut(self.len) {
            *slot = encode(len);
        }
        let Some(stretch) = slots.get_mut(self.shape..self.strides + axes.len()) else {
            return;
        };
        let first_stride = stretch.len() - axes.len();
        for (axis, (extent, stride)) in axes.enumerate() {
            (stretch[axis], stretch[first_stride + axis]) = (encode(extent), encode(stride));
        }
    }
}

#[inline(always)]
fn encode<const WIDTH: usize>(value: u64) -> [u8; WIDTH] {
    let mut slot = [0; WIDTH];
    match WIDTH {
        4 => slot.copy_from_slice(&(value as u32).to_ne_bytes()),
        _ => slot.copy_from_slice(&value.to_ne_bytes()),
    }
    slot
}
