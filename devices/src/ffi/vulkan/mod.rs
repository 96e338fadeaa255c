//! The `vulkan` device's driver, through the system's loader.

mod adapter;
mod memory;
mod program;
mod queue;

use crate::{
    ALIGNMENT, Error, Result,
    driver::{Driver, Identity, Load, Start},
    probe,
    shader::Shader,
};
use adapter::{Adapter, Instance};
use ash::vk;
use loom_core::spirv::{HEARS_TRAPS, ROOT_BYTES, Root};
use loom_processors::vulkan::{Fact, Facts};
use memory::{Allocation, Place};
use program::Program;
use queue::Queue;
use rspirv::spirv::Capability;
use std::{cell::RefCell, collections::BTreeMap, time::Duration};

/// A copy passes through this much of the host's memory at a time.
const STAGING_BYTES: usize = 16 << 20;
/// The tables of the launches in flight. When they fill it, or are this many, the host waits.
const TABLE_BYTES: usize = 1 << 20;
const MOST_IN_FLIGHT: usize = 1024;

/// For `map_err`.
fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |status| match status {
        vk::Result::ERROR_DEVICE_LOST => {
            Error::fault("the device was lost, as by a stray access or an endless loop")
        }
        _ => Error::Device(format!("{call}: {status:?}")),
    }
}

pub(super) struct Vulkan(RefCell<State>);

struct State {
    device: ash::Device,
    adapter: Adapter,
    /// How many the machine has.
    devices: usize,
    memory_types: vk::PhysicalDeviceMemoryProperties,
    queue: Queue,
    layout: vk::PipelineLayout,
    staging: Allocation,
    tables: Allocation,
    /// The kernel of each launch in flight, and where its table ends. The last entry is for its traps.
    in_flight: Vec<(usize, usize)>,
    allocations: BTreeMap<u64, Allocation>,
    programs: Vec<Option<Program>>,
    /// What has been given up while launches may still use it.
    freed: Vec<Allocation>,
    unloaded: Vec<usize>,
    /// It is dropped after the device.
    _instance: Instance,
}

impl Vulkan {
    pub fn open(index: usize) -> Result<Self> {
        let instance = Instance::open()?;
        let (adapter, devices) = instance.adapter(index)?;
        let families = unsafe {
            instance
                .calls
                .get_physical_device_queue_family_properties(adapter.handle)
        };
        let computing = (0..)
            .zip(families)
            .find(|it| it.1.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let (family, traits) = computing
            .ok_or_else(|| Error::Device(format!("{} cannot compute", adapter.description())))?;
        let (device, limits) = (adapter.open(&instance, family)?, adapter.properties.limits);
        let memory_types = unsafe {
            instance
                .calls
                .get_physical_device_memory_properties(adapter.handle)
        };
        let constants = [(vk::PushConstantRange::default()
            .stage_flags(vk::ShaderStageFlags::COMPUTE))
        .size(limits.max_push_constants_size)];
        let layout = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&constants);
        let mapped =
            |bytes: usize| Allocation::new(&device, &memory_types, bytes as u64, Place::Host);
        let state = State {
            queue: Queue::new(
                &device,
                family,
                (limits.timestamp_period, traits.timestamp_valid_bits),
            )?,
            layout: unsafe { device.create_pipeline_layout(&layout, None) }
                .map_err(failed("vkCreatePipelineLayout"))?,
            staging: mapped(STAGING_BYTES)?,
            tables: mapped(TABLE_BYTES)?,
            device,
            adapter,
            devices,
            memory_types,
            in_flight: Vec::new(),
            allocations: BTreeMap::new(),
            programs: Vec::new(),
            freed: Vec::new(),
            unloaded: Vec::new(),
            _instance: instance,
        };
        Ok(Self(state.into()))
    }
}

impl State {
    /// Waits for all work, and reports the first trap.
    fn finish(&mut self) -> Result<()> {
        self.queue.finish()?;
        let trap = self.in_flight.drain(..).find_map(|(kernel, end)| {
            let mut number = [0; 4];
            self.tables.read(end - 8, &mut number);
            let kernel = &self.programs[kernel].as_ref()?.kernel;
            let trap = kernel
                .traps
                .get((u32::from_le_bytes(number) as usize).checked_sub(1)?)?;
            let (message, location) = (trap.message.clone(), trap.location.clone());
            Some(Error::Fault { message, location }.blame(&kernel.actor))
        });
        self.sweep();
        trap.map_or(Ok(()), Err)
    }

    fn sweep(&mut self) {
        if self.queue.is_idle() {
            self.freed.drain(..).for_each(|it| it.destroy(&self.device));
            let programs = self
                .unloaded
                .drain(..)
                .filter_map(|it| self.programs[it].take());
            programs.for_each(|it| it.destroy(&self.device));
        }
    }

    /// Copies between the staging memory and the bytes at an address.
    fn copy(&mut self, address: u64, length: usize, is_upload: bool) -> Result<()> {
        let holder = self
            .allocations
            .range(..=address)
            .next_back()
            .map(|it| *it.1);
        let holder = holder.filter(|it| address + length as u64 <= it.address + it.bytes);
        let holder =
            holder.ok_or_else(|| Error::Input("the memory is not this device's".into()))?;
        let mut ends = [
            (self.staging.buffer, 0),
            (holder.buffer, address - holder.address),
        ];
        if !is_upload {
            ends.reverse();
        }
        let [(from, src_offset), (to, dst_offset)] = ends;
        let region = vk::BufferCopy {
            src_offset,
            dst_offset,
            size: length as u64,
        };
        (self.queue).record(|device, buffer| unsafe {
            device.cmd_copy_buffer(buffer, from, to, &[region])
        })?;
        self.finish()
    }

    fn load(&mut self, shader: Shader, kernel: Load) -> Result<usize> {
        let mut program = Program::new(&self.device, &self.adapter, shader, kernel)?;
        // So that no launch is timed with a compile in it.
        if program.shader.local_size().is_some() {
            let pipeline = program.pipeline((&self.device, &self.adapter), self.layout, [1; 3]);
            pipeline.inspect_err(|_| program.destroy(&self.device))?;
        }
        self.programs.push(Some(program));
        Ok(self.programs.len() - 1)
    }

    /// Returns where the launch's table starts.
    fn launch(&mut self, start: &Start) -> Result<usize> {
        let program = self.programs[start.kernel].as_mut().expect("it is loaded");
        let pipeline = program.pipeline((&self.device, &self.adapter), self.layout, start.size)?;
        // The scalars come first in a segment, and the addresses of the buffers last.
        let (scalars, bindings) = (program.shader.constant_bytes, program.shader.bindings);
        let table = start.segment.get(scalars.next_multiple_of(8)..);
        let table = table.filter(|it| it.len() == 8 * bindings && it.len() < TABLE_BYTES);
        let table =
            table.ok_or_else(|| Error::Input("the code does not take these arguments".into()))?;
        let next = |this: &Self| this.in_flight.last().map_or(0, |it| it.1);
        if next(self) + table.len() >= TABLE_BYTES || self.in_flight.len() == MOST_IN_FLIGHT {
            self.finish()?;
        }
        let first = next(self);
        self.tables.write(first, &[table, &[0; 8]].concat());
        self.in_flight.push((start.kernel, first + table.len() + 8));

        let mut constants = [&[0; ROOT_BYTES as usize], &start.segment[..scalars]].concat();
        let mut set = |field: Root, bytes: &[u8]| {
            constants[field.offset() as usize..][..bytes.len()].copy_from_slice(bytes)
        };
        set(Root::Table, &self.tables.address.to_le_bytes());
        set(Root::FirstBinding, &(first as u32 / 8).to_le_bytes());
        set(Root::Reserved, &HEARS_TRAPS.to_le_bytes());
        let (layout, [x, y, z]) = (self.layout, start.counts);
        self.queue.record(|device, buffer| unsafe {
            device.cmd_bind_pipeline(buffer, vk::PipelineBindPoint::COMPUTE, pipeline);
            device.cmd_push_constants(buffer, layout, vk::ShaderStageFlags::COMPUTE, 0, &constants);
            device.cmd_dispatch(buffer, x, y, z);
        })?;
        Ok(first)
    }

    /// The widths of float whose `Fma` rounds once.
    fn fused_widths(&mut self) -> Result<Vec<u32>> {
        let has =
            |needed: &[Capability]| needed.iter().all(|it| self.adapter.lack_for(*it).is_none());
        let offered = [
            (16, has(&[Capability::Float16, Capability::Int16])),
            (32, true),
            (64, has(&[Capability::Float64])),
        ];
        let widths = Vec::from_iter(offered.into_iter().filter(|it| it.1).map(|it| it.0));
        let kernel = Load {
            name: probe::NAME.into(),
            ..Load::default()
        };
        let start = Start {
            kernel: self.load(probe::shader(&widths), kernel)?,
            counts: [1; 3],
            size: [1; 3],
            segment: Vec::from_iter(
                widths
                    .iter()
                    .flat_map(|it| probe::trial(*it).0)
                    .flat_map(u64::to_le_bytes),
            ),
            offsets: Vec::new(),
            buffers: Vec::new(),
        };
        let first = self.launch(&start)?;
        self.unloaded.push(start.kernel);
        self.finish()?;
        let fused = widths.into_iter().enumerate().filter(|(index, bits)| {
            let mut error = [0; 8];
            self.tables.read(first + 16 * index + 8, &mut error);
            u64::from_le_bytes(error) == probe::trial(*bits).1
        });
        Ok(fused.map(|it| it.1).collect())
    }
}

impl Driver for Vulkan {
    fn identify(&self) -> Result<Identity> {
        let mut state = self.0.borrow_mut();
        let (fused, limits) = (state.fused_widths()?, state.adapter.properties.limits);
        let facts = Facts::matching(|fact| match fact {
            Fact::Fma(bits) => fused.contains(&bits),
            _ => state.adapter.states(fact),
        });
        Ok(Identity {
            description: state.adapter.description(),
            processor: facts.to_string(),
            max_workgroup_count: limits.max_compute_work_group_count,
            // A module may put all invocations along x, so only their number tells.
            max_workgroup_size: [u32::MAX; 3],
            max_workgroup_storage_bytes: limits.max_compute_shared_memory_size.into(),
            devices: state.devices,
        })
    }

    fn use_stream(&self, stream: usize) -> Result<()> {
        let none = || Error::Unsupported("the `vulkan` device has no streams".into());
        (stream == 0).then_some(()).ok_or_else(none)
    }

    fn allocate(&self, length: usize) -> Result<u64> {
        let state = &mut *self.0.borrow_mut();
        let (bytes, most) = (
            (length as u64).saturating_add(ALIGNMENT as u64),
            state.adapter.most_allocation_bytes(),
        );
        if bytes > most {
            let (gpu, most) = (state.adapter.description(), most - ALIGNMENT as u64);
            return Err(Error::Device(format!(
                "cannot allocate {length} bytes: `maxMemoryAllocationSize` allows {most} on {gpu}"
            )));
        }
        let allocation = Allocation::new(&state.device, &state.memory_types, bytes, Place::Device)?;
        let start = allocation.address.next_multiple_of(ALIGNMENT as u64);
        state.allocations.insert(start, allocation);
        Ok(start)
    }

    fn free(&self, address: u64) {
        let state = &mut *self.0.borrow_mut();
        state.freed.extend(state.allocations.remove(&address));
        state.sweep();
    }

    fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let mut state = self.0.borrow_mut();
        for (part, at) in bytes
            .chunks(STAGING_BYTES)
            .zip((address..).step_by(STAGING_BYTES))
        {
            state.staging.write(0, part);
            state.copy(at, part.len(), true)?;
        }
        Ok(())
    }

    fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let mut state = self.0.borrow_mut();
        for (part, at) in bytes
            .chunks_mut(STAGING_BYTES)
            .zip((address..).step_by(STAGING_BYTES))
        {
            state.copy(at, part.len(), false)?;
            state.staging.read(0, part);
        }
        Ok(())
    }

    fn load(&self, code: &[u8], kernel: Load) -> Result<usize> {
        self.0
            .borrow_mut()
            .load(Shader::read(code, &kernel.name)?, kernel)
    }

    fn unload(&self, kernel: usize) {
        let mut state = self.0.borrow_mut();
        state.unloaded.push(kernel);
        state.sweep();
    }

    fn launch(&self, start: Start) -> Result<()> {
        self.0.borrow_mut().launch(&start).map(drop)
    }

    fn synchronize(&self) -> Result<()> {
        self.0.borrow_mut().finish()
    }

    fn start_clock(&self) -> Result<()> {
        self.0.borrow_mut().queue.start_clock()
    }

    fn stop_clock(&self) -> Result<Duration> {
        let mut state = self.0.borrow_mut();
        let elapsed = state.queue.stop_clock()?;
        state.finish().map(|()| elapsed)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        let device = &self.device;
        let _ = unsafe { device.device_wait_idle() };
        self.programs
            .iter()
            .flatten()
            .for_each(|it| it.destroy(device));
        let allocations = self.allocations.values().chain(&self.freed);
        allocations
            .chain([&self.staging, &self.tables])
            .for_each(|it| it.destroy(device));
        self.queue.destroy();
        unsafe {
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_device(None);
        }
    }
}
