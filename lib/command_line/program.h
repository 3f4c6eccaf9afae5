#pragma once

#include <functional>

#include "lib/command_line/arguments.h"
#include "lib/errors/error.h"

namespace allot {

int exit_code(ErrorKind kind);

// Runs `body` on the words after the program's name, and turns what it throws into one line on
// stderr and an exit code.
int run_program(std::string_view name, int count, char** words,
                const std::function<int(const std::vector<std::string>&)>& body);

void print_version(std::string_view program);
// Prints what --help or --version asks for. Returns whether either was given.
bool print_help_or_version(const Syntax& syntax, const Arguments& arguments);

}  // namespace allot
