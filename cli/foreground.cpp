#include "cli/foreground.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <csignal>
#include <fstream>

#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"

namespace allot::cli {
namespace {

constexpr int kCannotExecute = 126;  // as shells have it
std::atomic<pid_t> child{0};

// Passes a signal on to the child, unless the child sent it or has received it too. The terminal
// sends its signals to the whole process group, which includes the child. The exception is SIGHUP,
// which it sends only to the session leader.
void forward_signal(int signal, siginfo_t* details, void* /*context*/) {
  const int saved = errno;
  const bool from_terminal =
      details->si_code == SI_KERNEL && (signal != SIGHUP || ::getsid(0) != ::getpid());
  if (const pid_t pid = child; pid > 0 && !from_terminal && details->si_pid != pid)
    ::kill(pid, signal);
  errno = saved;
}

void switch_user(const Account& account) {
  const int groups = account.name.empty() ? ::setgroups(0, nullptr)
                                          : ::initgroups(account.name.c_str(), account.gid);
  if (groups != 0 || ::setgid(account.gid) != 0 || ::setuid(account.uid) != 0) {
    throw os_failure(fmt::format("cannot become user {}", account.uid));
  }
  if (account.name.empty()) return;
  ::setenv("USER", account.name.c_str(), 1);
  ::setenv("LOGNAME", account.name.c_str(), 1);
  ::setenv("HOME", account.home.c_str(), 1);
}

// Runs in the child. Waits for the parent to send "OOM_SCORE_ADJ SCRATCH_DIRECTORY", then executes
// the command. Returns without doing so if the parent closes the socket first.
void await_and_execute(const Descriptor& start_socket, pid_t parent,
                       std::vector<std::string> command, const std::optional<Account>& account) {
  const std::string message = read_all(start_socket, "the parent's word", kLargestFile);
  const auto start_message = cut(message, ' ');
  if (!start_message) return;
  std::ofstream{"/proc/self/oom_score_adj"} << start_message->first;
  ::setenv("ALLOT_SCRATCH", std::string(start_message->second).c_str(), 1);
  if (account) switch_user(*account);
  // Kill the command if `allot run` is killed. This comes after the change of user, which would
  // clear the setting.
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != parent) return;
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& argument : command) words.push_back(argument.data());
  words.push_back(nullptr);
  ::execvp(words[0], words.data());
  throw os_failure("cannot run " + quote(command[0]));
}

}  // namespace

Foreground::Foreground(const std::vector<std::string>& command,
                       const std::optional<Account>& account) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw os_failure("cannot make a socket pair");
  start_socket_ = Descriptor{ends[0]};
  const Descriptor other_end{ends[1]};
  const pid_t parent = ::getpid();
  pid_ = ::fork();
  if (pid_ < 0) throw os_failure("cannot start a process");
  if (pid_ > 0) {
    std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the exit code would be lost.
    return;
  }
  ::close(start_socket_.release());
  try {
    await_and_execute(other_end, parent, command, account);
  } catch (const Error& error) {
    fmt::print(stderr, "allot: {}\n", error.what());
  }
  ::_exit(kCannotExecute);
}

void Foreground::start(int oom_score_adjust, const std::string& scratch) {
  child = pid_;
  struct sigaction action {};
  action.sa_sigaction = forward_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCONT}) {
    ::sigaction(signal, &action, nullptr);
  }
  const std::string start_message = fmt::format("{} {}", oom_score_adjust, scratch);
  ::send(start_socket_.get(), start_message.data(), start_message.size(), MSG_NOSIGNAL);
  ::close(start_socket_.release());
  // Drop this process's copies of stdin and stdout, so that the other end of a pipe notices when
  // the command closes them.
  const Descriptor dev_null{::open("/dev/null", O_RDWR | O_CLOEXEC)};
  ::dup2(dev_null.get(), STDIN_FILENO);
  ::dup2(dev_null.get(), STDOUT_FILENO);
}

int Foreground::wait() const {
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0) {
    if (errno != EINTR) throw os_failure("cannot wait for the command");
  }
  child = 0;
  return status;
}

void exit_like(int wait_status) {
  if (!WIFSIGNALED(wait_status)) ::_exit(WEXITSTATUS(wait_status));
  const int signal = WTERMSIG(wait_status);
  ::prctl(PR_SET_DUMPABLE, 0);  // Only the command's core dump is of use.
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  ::_exit(128 + signal);
}

}  // namespace allot::cli
