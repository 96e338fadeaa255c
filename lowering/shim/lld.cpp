// lld, with no file: its input is a memfd and its output a pipe. Given a real output file, it
// would leave LLVM's signal handlers installed in the host.
#include "lowering.h"

#include "lld/Common/Driver.h"
#include "llvm/Support/raw_ostream.h"

#include <cstring>
#include <fcntl.h>
#include <mutex>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

namespace {

struct Descriptor {
  ~Descriptor() { close(number); }
  std::string path() const { return "/proc/self/fd/" + std::to_string(number); }
  int number;
};

bool writeAll(const Descriptor &file, MlirStringRef bytes) {
  for (size_t done = 0; done < bytes.length;) {
    ssize_t count = write(file.number, bytes.data + done, bytes.length - done);
    if (count < 0 && errno != EINTR)
      return false;
    done += std::max<ssize_t>(count, 0);
  }
  return true;
}

bool link(const Descriptor &input, const Descriptor &output, llvm::raw_ostream &messages) {
  std::string from = input.path(), to = output.path();
  // lld keeps its state in globals.
  static std::mutex mutex;
  std::lock_guard<std::mutex> lock(mutex);
  const char *arguments[] = {"ld.lld",     "-shared", "--no-undefined", "--threads=1",
                             from.c_str(), "-o",      to.c_str()};
  return lld::lldMain(arguments, messages, messages, {{lld::Gnu, &lld::elf::link}}).retCode == 0;
}

} // namespace

bool loomLinkShared(MlirStringRef object, MlirStringCallback sink, void *data) {
  std::string linked, messages;
  llvm::raw_string_ostream stream(messages);
  Descriptor input{memfd_create("object", MFD_CLOEXEC)};
  int ends[2];
  bool isLinked = false;
  if (!writeAll(input, object) || pipe2(ends, O_CLOEXEC)) {
    stream << std::strerror(errno);
  } else {
    Descriptor readEnd{ends[0]};
    std::thread reader([&] {
      char buffer[1 << 16];
      for (ssize_t count; (count = read(readEnd.number, buffer, sizeof buffer)) != 0;) {
        if (count > 0)
          linked.append(buffer, count);
        else if (errno != EINTR)
          break;
      }
    });
    isLinked = link(input, Descriptor{ends[1]}, stream);
    reader.join();
  }
  const std::string &result = isLinked ? linked : messages;
  sink({result.data(), result.size()}, data);
  return isLinked;
}
