//! Gives a device the arrays of a call: in place where it can use them so, and otherwise as copies.

use crate::{
    failure::Misuse,
    foreign::Tensor,
    signature::{Formal, Given},
};
use anyhow::{Result, bail};
use loom_devices::ALIGNMENT;
use loom_runtime::{Argument, Buffer, Device};

/// An array of the host's, by its place among the arguments.
struct Array<'a> {
    index: usize,
    formal: &'a Formal,
    tensor: &'a Tensor,
}

/// The arrays of which the device has a copy.
#[derive(Default)]
pub struct Copies<'a>(Vec<(Array<'a>, Buffer)>);

/// No allocation has more than [`ALIGNMENT`].
fn alignment(formal: &Formal) -> usize {
    (formal.demands.alignment as usize).min(ALIGNMENT)
}

fn is_aligned(formal: &Formal, address: usize) -> bool {
    address.is_multiple_of(alignment(formal))
}

fn misaligned(formal: &Formal) -> Misuse {
    let alignment = alignment(formal);
    Misuse::Value(format!(
        "{formal} is not aligned to {alignment} bytes, as the code promises"
    ))
}

/// `reaches_host` says whether the device can work in the host's arrays themselves.
pub fn place<'a>(
    (device, reaches_host): (&dyn Device, bool),
    formals: &'a [Formal],
    given: &'a [Given],
) -> Result<(Vec<Argument>, Copies<'a>)> {
    let suits = |formal: &Formal, tensor: &Tensor| {
        // A copy shows whether the kernel really writes.
        let is_at_risk = tensor.is_read_only && formal.demands.may_write;
        reaches_host && !is_at_risk && is_aligned(formal, tensor.addresses().start)
    };
    let (mut arguments, mut all_suit) = (Vec::with_capacity(given.len()), true);
    for (formal, given) in formals.iter().zip(given) {
        arguments.push(match given {
            Given::Scalar(number) => Argument::Scalar(*number),
            Given::Null => Argument::Null,
            Given::Tensor(tensor) if !tensor.is_on_gpu => {
                all_suit &= suits(formal, tensor);
                Argument::Buffer(Buffer::of_pages(tensor.pages()))
            }
            Given::Tensor(tensor) if is_aligned(formal, tensor.addresses().start) => {
                let buffer = device.borrow_memory(tensor.pages());
                Argument::Buffer(buffer.expect("only a GPU is given such a tensor"))
            }
            Given::Tensor(_) => bail!(misaligned(formal)),
        });
    }
    let mut copies = Copies::default();
    if !all_suit {
        for group in overlapping(formals, given) {
            if !group.iter().all(|it| suits(it.formal, it.tensor)) {
                copies.add(device, group)?;
            }
        }
        for (array, copy) in &copies.0 {
            arguments[array.index] = Argument::Buffer(copy.clone());
        }
    }
    Ok((arguments, copies))
}

/// The host's arrays by their addresses, with those that share bytes together.
fn overlapping<'a>(formals: &'a [Formal], given: &'a [Given]) -> Vec<Vec<Array<'a>>> {
    let arrays = formals.iter().zip(given).enumerate();
    let mut arrays = Vec::from_iter(arrays.filter_map(|(index, pair)| match pair {
        (formal, Given::Tensor(tensor)) if !tensor.is_on_gpu => Some(Array {
            index,
            formal,
            tensor,
        }),
        _ => None,
    }));
    arrays.sort_by_key(|it| it.tensor.addresses().start);
    let (mut groups, mut end) = (Vec::<Vec<_>>::new(), 0);
    for array in arrays {
        let addresses = array.tensor.addresses();
        match groups.last_mut() {
            Some(group) if addresses.start < end => group.push(array),
            _ => groups.push(vec![array]),
        }
        end = end.max(addresses.end);
    }
    groups
}

impl<'a> Copies<'a> {
    /// The copies of a group overlap as its arrays do.
    fn add(&mut self, device: &dyn Device, group: Vec<Array<'a>>) -> Result<()> {
        let start = group[0].tensor.addresses().start;
        let end = group.iter().map(|it| it.tensor.addresses().end).max();
        let whole = device.allocate(end.unwrap_or(start) - start)?;
        for array in group {
            let addresses = array.tensor.addresses();
            if !is_aligned(array.formal, addresses.start - start) {
                bail!(misaligned(array.formal));
            }
            let copy = whole.slice(addresses.start - start, Some(addresses.len()))?;
            copy.bytes_mut()?.copy_from_slice(array.tensor.as_ref());
            self.0.push((array, copy));
        }
        Ok(())
    }

    /// Waits for the launches, and gives the arrays what they wrote.
    pub fn write_back(mut self) -> Result<()> {
        // A read-only array may be a view of one that is not.
        self.0.sort_by_key(|it| it.0.tensor.is_read_only);
        for (Array { formal, tensor, .. }, copy) in self.0 {
            let result = copy.bytes()?;
            match *result == *tensor.as_ref() {
                true => {}
                false if tensor.is_read_only => {
                    bail!(Misuse::Value(format!(
                        "the kernel wrote to {formal}, which is read-only"
                    )))
                }
                false => tensor.pages().bytes_mut().copy_from_slice(&result),
            }
        }
        Ok(())
    }
}
