// Builds the tree from yaml-cpp's events, because its own tree hides duplicate keys, leaves `<<` alone and
// holds alias cycles.
#include "config/reader/document.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <optional>
#include <sstream>
#include <unordered_map>

#include "config/load.h"
#include "config/text.h"

namespace sluice::config {
namespace {

constexpr std::size_t deepest_nesting = 64;
constexpr std::size_t size_of_a_node = 16;
constexpr std::size_t largest_expansion = 32 * mebibyte;

class TreeBuilder final : public YAML::EventHandler {
 public:
  using Shared = std::shared_ptr<const Node>;

  explicit TreeBuilder(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] Shared root() const { return root_ ? root_ : std::make_shared<Node>(); }

  [[nodiscard]] int last_line() const { return last_line_; }

  [[noreturn]] void fail(int line, std::string_view problem) const {
    throw Error(printable(fmt::format("{}:{}: {}", path_, line, problem)));
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // One more than the table's own, for a `---` left at the end.
    if (++documents_ > 2) fail(mark.line + 1, "text after the end of the document; remove it");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { finish({}, mark.line + 1, anchor); }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    check_tag(mark, tag);
    finish({.kind = Node::Kind::scalar, .text = value}, mark.line + 1, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      fail(mark.line + 1, "alias cycle: an alias is inside its own anchor; remove it");
    attach(found->second, mark.line + 1);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::list, mark, tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::mapping, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Node node;
    int line = 0;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::optional<Node::Child> awaiting_value;
    std::unordered_map<std::string, int> key_lines;
    std::vector<Shared> merged;
  };

  void check_tag(const YAML::Mark& mark, const std::string& tag) const {
    if (tag.size() <= 1 || tag.starts_with("tag:yaml.org,2002:")) return;
    fail(mark.line + 1, "YAML tags are not supported; quote a value that starts with !");
  }

  void open(Node::Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    check_tag(mark, tag);
    if (open_.size() == deepest_nesting) fail(mark.line + 1, "nested too deeply; check the brackets");
    open_.push_back({.node = {.kind = kind}, .line = mark.line + 1, .anchor = anchor});
  }

  void close() {
    auto closed = std::move(open_.back());
    open_.pop_back();
    // The mapping's own keys win, then those of the earlier merge.
    for (const auto& source : closed.merged) {
      for (const auto& child : source->children) {
        const bool is_new = closed.key_lines.emplace(child.key, child.line).second;
        if (is_new || child.repeats_line != 0) closed.node.children.push_back(child);
      }
    }
    finish(std::move(closed.node), closed.line, closed.anchor);
  }

  void finish(Node node, int line, YAML::anchor_t anchor) {
    node.expanded_size += size_of_a_node + node.text.size();
    const auto shared = std::make_shared<const Node>(std::move(node));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = shared;
    attach(shared, line);
  }

  void attach(const Shared& node, int line) {
    last_line_ = std::max(last_line_, line);
    if (open_.empty()) {
      if (node->kind == Node::Kind::null) return;
      if (root_) fail(line, "a second YAML document starts here; keep one, and check the indentation");
      root_ = node;
      return;
    }
    auto& parent = open_.back();
    parent.node.expanded_size += node->expanded_size;
    if (parent.node.expanded_size > largest_expansion) {
      fail(line, "with its aliases expanded the file is larger than 32MiB; nest fewer aliases");
    }
    if (parent.node.kind == Node::Kind::list) {
      parent.node.children.push_back({.line = line, .node = node});
    } else if (parent.awaiting_value) {
      auto child = std::move(*parent.awaiting_value);
      parent.awaiting_value.reset();
      child.node = node;
      add_entry(parent, std::move(child));
    } else if (node->kind == Node::Kind::scalar) {
      parent.awaiting_value = {.key = node->text, .line = line};
    } else {
      fail(line, R"(a key must be plain text; quote a value such as "[::1]:6379", "{}" or "null")");
    }
  }

  void add_entry(Open& mapping, Node::Child child) const {
    if (child.key != "<<") {
      const auto [first, is_new] = mapping.key_lines.emplace(child.key, child.line);
      if (!is_new) child.repeats_line = first->second;
      mapping.node.children.push_back(std::move(child));
      return;
    }
    const auto sources = child.node->kind == Node::Kind::list ? child.node->children : std::vector{child};
    for (const auto& source : sources) {
      if (source.node->kind != Node::Kind::mapping)
        fail(child.line, "<<: only a mapping can be merged; write <<: *anchor");
      mapping.merged.push_back(source.node);
    }
  }

  std::string path_;
  int documents_ = 0;
  int last_line_ = 1;
  std::vector<Open> open_;
  std::unordered_map<YAML::anchor_t, Shared> anchors_;
  Shared root_;
};

// Makes up for two gaps in yaml-cpp: it ends no line at a lone CR, and only an end marker stops an open
// quote from swallowing the rest of the file.
std::string prepared_for_parser(std::string text) {
  const bool is_utf16 = text.find('\0') != std::string::npos;
  if (is_utf16) return text;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] != '\n') text[i] = '\n';
  }
  return text + "\n...\n";
}

// The first line with a no-break space in its indentation or after its first key; 0 if there is none.
int line_of_false_space(const std::string& text) {
  constexpr std::string_view false_space = "\xC2\xA0";
  std::istringstream lines(text);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    const auto at = line.find(false_space);
    if (at == std::string::npos) continue;
    const auto before = trimmed(std::string_view(line).substr(0, at));
    if (before.empty() || before == "-" || (is_word(before, "_-.: ") && before.ends_with(':'))) return number;
  }
  return 0;
}

// The likely fix for a syntax error, judged by its line, which is not shown because it may hold a secret.
std::string_view syntax_fix(const std::string& text, int line_number) {
  std::istringstream lines(text);
  std::string line;
  for (int i = 0; i < line_number; ++i) std::getline(lines, line);
  if (line.starts_with("```")) return "remove the Markdown fence";
  if (line.find("${") != std::string::npos) return R"(quote the value, as in "${NAME}")";
  if (line.find("]:") != std::string::npos) return R"(quote the value, as in "[::1]:6379")";
  if (line.find('\t') != std::string::npos) return "indent with spaces, not tabs";
  return "check the indentation, brackets and quotes, and quote a value that holds : , { } [ ] or *";
}

}  // namespace

std::shared_ptr<const Node> parse_document(const std::string& text, const std::string& path) {
  const auto prepared = prepared_for_parser(text);
  TreeBuilder builder(path);
  if (const int line = line_of_false_space(prepared); line != 0) {
    builder.fail(line,
                 "a no-break space, as copied from a web page, is not a space to YAML; type a plain one");
  }
  try {
    std::istringstream stream(prepared);
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR) {
      builder.fail(builder.last_line(), "a quote on this line or a later one is never closed; close it");
    }
    // The end marker's two lines are not the operator's.
    const auto last_line = std::max(static_cast<int>(std::ranges::count(prepared, '\n')) - 1, 1);
    const int line = std::clamp(error.mark.line + 1, 1, last_line);
    // After a colon, yaml-cpp quotes the file.
    const auto problem = error.msg.substr(0, error.msg.find(':'));
    builder.fail(line, fmt::format("not valid YAML ({}); {}", problem, syntax_fix(prepared, line)));
  }
  return builder.root();
}

}  // namespace sluice::config
