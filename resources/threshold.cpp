#include "resources/threshold.h"

#include "lib/errors/error.h"
#include "lib/text/strings.h"
#include "resources/resource.h"

namespace allot::inline resources {

float parse_percentage(std::string_view text) {
  const float percent = to_number<float>(text.substr(0, text.size() - 1)).value_or(-1);
  if (text.ends_with('%') && percent >= 0 && percent <= 100) return percent;
  throw bad_input("{} is not a percentage; write one from 0% to 100%", quote(text));
}

Threshold Threshold::parse(const std::string& signal, std::string_view text) {
  Threshold threshold;
  threshold.text_ = text;
  if (!text.ends_with('%')) {
    const char* bytes = signal.find("fs.") == std::string::npos ? kMemory : kStorage;
    threshold.amount_ = parse_amount(is_counted(signal) ? signal : bytes, text);
    return threshold;
  }
  const float percent = at_place(signal, [&] { return parse_percentage(text); });
  threshold.fraction_ = text == "100%" ? 0 : percent / 100;
  return threshold;
}

Amount Threshold::of(Amount capacity) const {
  if (fraction_ >= 1) return capacity;
  return amount_ + Amount{static_cast<std::int64_t>(static_cast<double>(capacity.count()) *
                                                    static_cast<double>(fraction_))};
}

}  // namespace allot::inline resources
