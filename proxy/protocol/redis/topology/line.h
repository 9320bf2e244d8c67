// Keeps one client's requests to one slot in order while nodes turn some of them away.
//
// Requests follow each other freely down the node's connection, since a node that turns one away does the
// same with the next. Once one has bounced, new ones wait; when all are back, those that bounced are pursued
// in order. A request that may bounce alone, or that goes to a replica, holds up later ones to its keys.
//
// Conflicts are counted and never searched for, so a request costs the same in a pipeline of any depth. Most
// requests never need even that: they stay loose, in no line, until some request bounces or holds.
#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>

#include "routing/core/loop.h"
#include "routing/core/request.h"

namespace sluice::redis {

class Line;
class Lines;

// Of some requests that have set out.
struct Tally {
  std::uint32_t writes = 0;
  std::uint32_t holders = 0;
  std::uint32_t holding_writes = 0;
  // The numbers of the latest request, and of the latest write, that may have run behind one that bounced.
  std::uint64_t last_run = 0;
  std::uint64_t last_written = 0;
};

// One request's place. A request with no key may touch any key of its slot.
class Place {
 protected:
  Place(Lines& lines, routing::Request& request);
  virtual ~Place();

  // `depart` is called now, or once nothing holds the request up.
  void enter();
  virtual void depart() = 0;
  // These two are for `depart`.
  [[nodiscard]] bool follows_write();
  void hold();

  // The node has turned the request away. `pursue` is called when it is the request's turn.
  void bounce();
  virtual void pursue() = 0;
  // Whether a later request that conflicts with this one may have run since it bounced.
  [[nodiscard]] bool overtaken() const;

  routing::Request& request_;

 private:
  friend class Line;
  friend class Lines;

  // Loose or not, this names its line.
  [[nodiscard]] std::uint64_t line_name() const;
  void join(Line& line);
  void count_departure();
  [[nodiscard]] bool held_up() const;
  template <class Test>
  [[nodiscard]] bool any_rival(const Test& test) const;
  template <class Change>
  void update_tallies(const Change& change);

  routing::ListHook hook_;
  Lines& lines_;
  Line* line_ = nullptr;  // none while it is loose
  Tally* own_ = nullptr;  // of its key, or of the line's requests with no key
  const std::uint64_t number_;
  const bool writes_;
  bool holding_ = false;
  bool bounced_ = false;
};

class Line final : routing::Deferred {
 public:
  Line(Lines& lines, std::uint64_t name) : lines_(lines), name_(name) {}

 private:
  friend class Place;

  void run_deferred() override;
  void wake();
  void release();

  Lines& lines_;
  const std::uint64_t name_;
  routing::List<Place, &Place::hook_> queued_;
  routing::List<Place, &Place::hook_> departed_;  // until they are pursued
  Tally all_;
  Tally keyless_;
  std::uint32_t users_ = 0;
  std::uint32_t away_ = 0;  // with a server, or being pursued
  std::uint32_t bounced_ = 0;
};

// The requests under way to one primary.
class Lines {
 public:
  explicit Lines(routing::Loop& loop) : loop_(loop) {}

 private:
  friend class Line;
  friend class Place;

  // Puts every loose request in its line.
  void line_up();

  routing::Loop& loop_;
  routing::List<Place, &Place::hook_> loose_;  // in the order sent; none belongs in a line that exists
  std::unordered_map<std::uint64_t, Line, std::hash<std::uint64_t>, std::equal_to<>,
                     memory::Allocator<std::pair<const std::uint64_t, Line>>>
      lines_;
  // Keys share these, so one may show a conflict that is none, but never hides one.
  std::array<Tally, 512> by_key_;
  std::uint64_t places_ = 0;
};

}  // namespace sluice::redis
