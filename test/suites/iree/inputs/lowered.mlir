// Dispatches as IREE has them once they are on memrefs. Both bindings of the first have an offset.
#layout = #hal.pipeline.layout<constants = 1, bindings = [
  #hal.pipeline.binding<storage_buffer>, #hal.pipeline.binding<storage_buffer>]>
!fixed = memref<8x4xf32, strided<[4, 1], offset: 16>, #hal.descriptor_type<storage_buffer>>
!moved = memref<?x4xf32, strided<[4, 1], offset: ?>>
hal.executable private @first {
  hal.executable.variant public @gpu target(<"rocm", "rocm-hsaco-fb">) {
    hal.executable.export public @rows layout(#layout) count(%device: !hal.device, %n: index) -> (index, index, index) {
      %c1 = arith.constant 1 : index
      hal.return %c1, %n, %c1 : index, index, index
    } <workgroup_size = [4 : index, 1 : index, 1 : index]>
    builtin.module {
      func.func @rows() {
        %c0 = arith.constant 0 : index
        %c64 = arith.constant 64 : index
        %word = hal.interface.constant.load layout(#layout) ordinal(0) : i32
        %bytes = arith.index_castui %word : i32 to index
        %rows = hal.interface.workgroup.count[1] : index
        %in = hal.interface.binding.subspan layout(#layout) binding(0) offset(%c64) : !fixed
        %out = hal.interface.binding.subspan layout(#layout) binding(1) offset(%bytes) : !moved{%rows}
        %row = hal.interface.workgroup.id[1] : index
        %column = gpu.thread_id x
        %x = memref.load %in[%row, %column] : !fixed
        %twice = arith.addf %x, %x : f32
        memref.store %twice, %out[%row, %column] : !moved
        return
      }
    }
  }
}

// -----

#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>
hal.executable private @second {
  hal.executable.variant public @gpu target(<"rocm", "rocm-hsaco-fb">) {
    hal.executable.export public @number layout(#layout)
    builtin.module {
      func.func @number() {
        %out = hal.interface.binding.subspan layout(#layout) binding(0) : memref<2xf32>
        %x = hal.interface.workgroup.id[0] : index
        %count = hal.interface.workgroup.count[0] : index
        %word = arith.index_cast %count : index to i32
        %value = arith.sitofp %word : i32 to f32
        memref.store %value, %out[%x] : memref<2xf32>
        return
      }
    }
  }
}
