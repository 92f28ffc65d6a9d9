#include "gen/cli/standard_streams.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <iostream>
#include <mutex>
#include <thread>

#include "core/util/clock.h"
#include "core/util/error.h"
#include "core/util/units.h"
#include "gen/protocol/interrupt.h"

namespace crosstalk::cli {
namespace {

// Returns zero on success, and otherwise errno.
int write_fully(int descriptor, std::string_view text) {
  while (!text.empty()) {
    if (const ssize_t written = ::write(descriptor, text.data(), text.size()); written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {  // Another program has made the shared file non-blocking.
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

// Opens /dev/null in place of any closed standard stream. Otherwise a socket or database could get
// that descriptor, and receive the program's output. It is read-only, so writes still fail.
void reserve_closed_streams() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(descriptor, F_GETFD) < 0) {
      ::open("/dev/null", O_RDONLY);  // It gets the lowest free number.
    }
  }
}

bool streams_share_a_file() {
  struct stat output{};
  struct stat log{};
  return ::fstat(STDOUT_FILENO, &output) == 0 && ::fstat(STDERR_FILENO, &log) == 0 &&
         output.st_dev == log.st_dev && output.st_ino == log.st_ino;
}

}  // namespace

// The text that waits for one terminal, pipe or file, and the thread that writes it in order.
class WriteQueue {
 public:
  // A blocked write cannot be cancelled, so nobody joins the thread. It shares the queue instead.
  static std::shared_ptr<WriteQueue> start() {
    auto queue = std::make_shared<WriteQueue>();
    std::thread([queue] { queue->write_forever(); }).detach();
    return queue;
  }

  void add_log(std::string_view text) {
    std::unique_lock lock(mutex_);
    if (bytes_queued_[STDERR_FILENO] > kMaxLogBytes) {
      std::erase_if(chunks_, [](const Chunk& chunk) { return chunk.descriptor == STDERR_FILENO; });
      bytes_queued_[STDERR_FILENO] = 0;
      push(lock, STDERR_FILENO,
           "\nwarning: some messages were dropped, because standard error was not being read\n");
    }
    push(lock, STDERR_FILENO, text);
  }

  // Returns false once a write has failed.
  bool add_output(std::string_view text) {
    std::unique_lock lock(mutex_);
    wait_for_reader(lock, [this] { return bytes_queued_[STDOUT_FILENO] <= kMaxOutputBytes; });
    if (!output_failure_) {
      push(lock, STDOUT_FILENO, text);
    }
    return !output_failure_;
  }

  // Returns why standard output is incomplete, if it is.
  std::optional<std::string> drain() {
    std::unique_lock lock(mutex_);
    wait_for_reader(lock, [this] { return is_idle(); });
    return output_failure_;
  }

 private:
  static constexpr Bytes kMaxLogBytes = kMiB;
  static constexpr Bytes kMaxOutputBytes = 16 * kMiB;
  static constexpr Nanos kUsualWriteLimit = 50ms;
  static constexpr Nanos kStallLimit = 1s;

  struct Chunk {
    int descriptor = -1;
    std::string text;
  };

  bool is_idle() const { return chunks_.empty() && !writing_; }

  // While the reader keeps up, the text has been written on return, and so survives a crash.
  void push(std::unique_lock<std::mutex>& lock, int descriptor, std::string_view text) {
    const bool reader_keeps_up = is_idle();
    chunks_.push_back({descriptor, std::string(text)});
    bytes_queued_.at(descriptor) += text.size();
    changed_.notify_all();
    if (reader_keeps_up) {
      changed_.wait_for(lock, kUsualWriteLimit, [this] { return is_idle(); });
    }
  }

  // A pager may take as long as its user likes, until that user interrupts the command.
  void wait_for_reader(std::unique_lock<std::mutex>& lock, const std::function<bool()>& done) {
    while (!done()) {
      const std::uint64_t before = chunks_written_;
      if (!changed_.wait_for(lock, kStallLimit, [&] { return chunks_written_ != before; }) &&
          protocol::was_interrupted()) {
        if (bytes_queued_[STDOUT_FILENO] > 0 || writing_ == STDOUT_FILENO) {
          output_failure_ = output_failure_.value_or("its reader has stalled");
        }
        return;
      }
    }
  }

  [[noreturn]] void write_forever() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return !chunks_.empty(); });
      const Chunk chunk = std::move(chunks_.front());
      chunks_.pop_front();
      bytes_queued_.at(chunk.descriptor) -= chunk.text.size();
      writing_ = chunk.descriptor;
      lock.unlock();
      const int error = write_fully(chunk.descriptor, chunk.text);
      lock.lock();
      writing_.reset();
      ++chunks_written_;
      if (error != 0 && chunk.descriptor == STDOUT_FILENO && !output_failure_) {
        output_failure_ = errno_text(error);
      }
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Chunk> chunks_;
  std::array<Bytes, STDERR_FILENO + 1> bytes_queued_{};  // Indexed by descriptor.
  std::optional<int> writing_;                           // The descriptor of the write in progress.
  std::uint64_t chunks_written_ = 0;
  std::optional<std::string> output_failure_;
};

// Unbuffered, so that any thread may use it.
class LogBuffer final : public std::streambuf {
 public:
  explicit LogBuffer(WriteQueue& queue) : queue_(queue) {}

 private:
  std::streamsize xsputn(const char* text, std::streamsize size) override {
    queue_.add_log({text, static_cast<std::size_t>(size)});
    return size;
  }

  int_type overflow(int_type character) override {
    if (character != traits_type::eof()) {
      queue_.add_log(std::string(1, traits_type::to_char_type(character)));
    }
    return traits_type::not_eof(character);
  }

  WriteQueue& queue_;
};

class OutputBuffer final : public std::streambuf {
 public:
  explicit OutputBuffer(WriteQueue& queue) : queue_(queue) { setp(block_.begin(), block_.end()); }

 private:
  int sync() override {
    const bool accepted = pptr() == pbase() || queue_.add_output({pbase(), pptr()});
    setp(block_.begin(), block_.end());
    return accepted ? 0 : -1;
  }

  int_type overflow(int_type character) override {
    if (sync() != 0) {
      return traits_type::eof();
    }
    return character == traits_type::eof() ? traits_type::not_eof(character)
                                           : sputc(traits_type::to_char_type(character));
  }

  WriteQueue& queue_;
  std::array<char, 64 * kKiB> block_{};
};

struct StandardStreams::Buffers {
  // One queue keeps the two streams in order on one terminal. Two keep a blocked stream from
  // holding up the other.
  std::shared_ptr<WriteQueue> output_queue = WriteQueue::start();
  std::shared_ptr<WriteQueue> log_queue =
      streams_share_a_file() ? output_queue : WriteQueue::start();
  OutputBuffer output{*output_queue};
  LogBuffer log{*log_queue};
  std::streambuf* original_output = std::cout.rdbuf(&output);
  std::streambuf* original_log = std::cerr.rdbuf(&log);
};

StandardStreams::StandardStreams() {
  reserve_closed_streams();
  buffers_ = std::make_unique<Buffers>();
}

StandardStreams::~StandardStreams() {
  buffers_->log_queue->drain();
  std::cout.rdbuf(buffers_->original_output);
  std::cerr.rdbuf(buffers_->original_log);
}

std::optional<std::string> StandardStreams::finish_output() {
  std::cout.flush();
  return buffers_->output_queue->drain();
}

}  // namespace crosstalk::cli
