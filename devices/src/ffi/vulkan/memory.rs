//! Buffers. Each has an allocation of its own.

use super::failed;
use crate::{Error, Result};
use ash::vk;
use std::ptr;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Device,
    /// Where the host can map it.
    Host,
}

#[derive(Clone, Copy)]
pub(super) struct Allocation {
    pub buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    pub address: u64,
    pub bytes: u64,
    /// Null unless it is the host's.
    mapping: *mut u8,
}

impl Allocation {
    pub fn new(
        device: &ash::Device,
        types: &vk::PhysicalDeviceMemoryProperties,
        bytes: u64,
        place: Place,
    ) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::STORAGE_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(bytes).usage(usage);
        let mut allocation = Self {
            buffer: unsafe { device.create_buffer(&info, None) }
                .map_err(failed("vkCreateBuffer"))?,
            memory: vk::DeviceMemory::null(),
            address: 0,
            bytes,
            mapping: ptr::null_mut(),
        };
        let outcome = allocation.back(device, types, place);
        outcome
            .inspect_err(|_| allocation.destroy(device))
            .map(|()| allocation)
    }

    fn back(
        &mut self,
        device: &ash::Device,
        types: &vk::PhysicalDeviceMemoryProperties,
        place: Place,
    ) -> Result<()> {
        use vk::MemoryPropertyFlags as Property;
        let needs = unsafe { device.get_buffer_memory_requirements(self.buffer) };
        let mappable = Property::HOST_VISIBLE | Property::HOST_COHERENT;
        // The best first. The host reads slowly what it does not cache.
        let wishes = match place {
            Place::Device => [Property::DEVICE_LOCAL, Property::empty()],
            Place::Host => [mappable | Property::HOST_CACHED, mappable],
        };
        let having = |wish| {
            let mut all = (0..).zip(types.memory_types_as_slice());
            all.find(|(index, it)| {
                needs.memory_type_bits >> index & 1 == 1 && it.property_flags.contains(wish)
            })
        };
        let (index, _) = (wishes.into_iter().find_map(having))
            .ok_or_else(|| Error::Device("the device has no memory for buffers".into()))?;
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = (vk::MemoryAllocateInfo::default().allocation_size(needs.size))
            .memory_type_index(index)
            .push_next(&mut flags);
        unsafe {
            self.memory = device
                .allocate_memory(&info, None)
                .map_err(failed("vkAllocateMemory"))?;
            (device.bind_buffer_memory(self.buffer, self.memory, 0))
                .map_err(failed("vkBindBufferMemory"))?;
            self.address = device.get_buffer_device_address(
                &vk::BufferDeviceAddressInfo::default().buffer(self.buffer),
            );
            if place == Place::Host {
                let mapping =
                    device.map_memory(self.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty());
                self.mapping = mapping.map_err(failed("vkMapMemory"))?.cast();
            }
        }
        Ok(())
    }

    fn mapped(&self, offset: usize, length: usize) -> *mut u8 {
        assert!(!self.mapping.is_null() && (offset + length) as u64 <= self.bytes);
        unsafe { self.mapping.add(offset) }
    }

    /// The device is not using these bytes.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        unsafe {
            self.mapped(offset, bytes.len())
                .copy_from(bytes.as_ptr(), bytes.len())
        };
    }

    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        unsafe {
            self.mapped(offset, bytes.len())
                .copy_to(bytes.as_mut_ptr(), bytes.len())
        };
    }

    /// The device is done with it.
    pub fn destroy(&self, device: &ash::Device) {
        unsafe {
            device.destroy_buffer(self.buffer, None);
            device.free_memory(self.memory, None);
        }
    }
}
