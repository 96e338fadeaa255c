// lld, with no file: its inputs are memfds and its output a pipe. Given a real output file, it
// would leave LLVM's signal handlers installed in the host.
#include "lowering.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <cstring>
#include <deque>
#include <fcntl.h>
#include <mutex>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(wasm)

namespace {

struct Descriptor {
  explicit Descriptor(int number) : number(number) {}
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

bool link(const std::deque<Descriptor> &inputs, const char *command, const Descriptor &output,
          llvm::raw_ostream &messages) {
  std::vector<std::string> words;
  for (llvm::StringRef word : llvm::split(command, ' '))
    words.push_back(word.str());
  words.insert(words.end(), {"--threads=1", "-o", output.path()});
  for (const Descriptor &input : inputs)
    words.push_back(input.path());
  std::vector<const char *> arguments;
  for (const std::string &word : words)
    arguments.push_back(word.c_str());
  // lld keeps its state in globals.
  static std::mutex mutex;
  std::lock_guard<std::mutex> lock(mutex);
  const lld::DriverDef drivers[] = {{lld::Gnu, &lld::elf::link}, {lld::Wasm, &lld::wasm::link}};
  return lld::lldMain(arguments, messages, messages, drivers).retCode == 0;
}

} // namespace

bool loomLink(const MlirStringRef *inputs, intptr_t count, const char *command,
              MlirStringCallback sink, void *data) {
  std::string linked, messages;
  llvm::raw_string_ostream stream(messages);
  std::deque<Descriptor> files;
  auto isStored = [&](MlirStringRef bytes) {
    return writeAll(files.emplace_back(memfd_create("input", MFD_CLOEXEC)), bytes);
  };
  int ends[2];
  bool isLinked = false;
  if (!std::all_of(inputs, inputs + count, isStored) || pipe2(ends, O_CLOEXEC)) {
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
    isLinked = link(files, command, Descriptor{ends[1]}, stream);
    reader.join();
  }
  const std::string &result = isLinked ? linked : messages;
  sink({result.data(), result.size()}, data);
  return isLinked;
}
