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

// The terminal signals the whole group, child included, but hangs up only a session's leader.
void forward(int signal, siginfo_t* details, void* /*context*/) {
  const int saved = errno;
  const bool from_terminal =
      details->si_code == SI_KERNEL && (signal != SIGHUP || ::getsid(0) != ::getpid());
  if (const pid_t pid = child; pid > 0 && !from_terminal && details->si_pid != pid)
    ::kill(pid, signal);
  errno = saved;
}

void become(const Account& account) {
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

void await_and_execute(const Descriptor& gate, pid_t parent, std::vector<std::string> command,
                       const std::optional<Account>& account) {
  const std::string message = read_all(gate, "the parent's word", kLargestFile);
  const auto word = cut(message, ' ');
  if (!word) return;
  std::ofstream{"/proc/self/oom_score_adj"} << word->first;
  ::setenv("ALLOT_SCRATCH", std::string(word->second).c_str(), 1);
  if (account) become(*account);
  // Whoever kills allot means to kill the command. A change of user would clear this.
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
  gate_ = Descriptor{ends[0]};
  const Descriptor other_end{ends[1]};
  const pid_t parent = ::getpid();
  pid_ = ::fork();
  if (pid_ < 0) throw os_failure("cannot start a process");
  if (pid_ > 0) {
    std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the exit code would be lost.
    return;
  }
  ::close(gate_.disown());
  try {
    await_and_execute(other_end, parent, command, account);
  } catch (const Error& error) {
    fmt::print(stderr, "allot: {}\n", error.what());
  }
  ::_exit(kCannotExecute);
}

int Foreground::start(int oom_score_adjust, const std::string& scratch) {
  child = pid_;
  struct sigaction action {};
  action.sa_sigaction = forward;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCONT}) {
    ::sigaction(signal, &action, nullptr);
  }
  const std::string word = fmt::format("{} {}", oom_score_adjust, scratch);
  ::send(gate_.get(), word.data(), word.size(), MSG_NOSIGNAL);
  ::close(gate_.disown());
  // A reader or writer at the far end of a pipe must see the command close it.
  const Descriptor nothing{::open("/dev/null", O_RDWR | O_CLOEXEC)};
  ::dup2(nothing.get(), STDIN_FILENO);
  ::dup2(nothing.get(), STDOUT_FILENO);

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
  ::prctl(PR_SET_DUMPABLE, 0);  // The command's core is the one that matters.
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  ::_exit(128 + signal);
}

}  // namespace allot::cli
