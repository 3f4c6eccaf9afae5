#pragma once

#include <string>

// Each gives any bytes to a group of parsers. A refusal is a right answer; a crash, any other
// exception, or a value that does not survive being written and read again is a finding.
namespace allot::fuzz {

void values(const std::string& text);
void flags(const std::string& text);
void settings_file(const std::string& text);
void kubeconfig(const std::string& text);
void outer_figure(const std::string& text);
void kernel_files(const std::string& text);
void unit_file(const std::string& text);
void fleet_documents(const std::string& text);
void quota_reply(const std::string& text);

}  // namespace allot::fuzz
