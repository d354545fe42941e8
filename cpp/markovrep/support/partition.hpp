#pragma once

#include "markovrep/support/buffer.hpp"

namespace markovrep {

// A refinable partition of states. Each block is a contiguous range of `members_`, with its marked states first.
class Partition {
 public:
  Partition(View<int32_t> blocks, int64_t n_blocks) : members_(blocks.size()), locations_(blocks.size()) {
    blocks_.reserve(blocks.size());
    blocks_.assign(n_blocks, {0, 0, 0});
    for (const int32_t block : blocks) ++blocks_[block].end;
    int32_t begin = 0;
    for (Block& block : blocks_) {
      const int32_t block_size = block.end;
      block = {begin, begin, begin};
      begin += block_size;
    }
    for (int32_t state = 0; state < length(blocks); ++state) {
      locations_[state] = {blocks[state], blocks_[blocks[state]].end++};
      members_[locations_[state].index] = state;
    }
  }

  int64_t size() const { return length(blocks_); }
  int32_t get_block(int32_t state) const { return locations_[state].block; }
  View<int32_t> get_members(int64_t block) const {
    return {members_.data() + blocks_[block].begin, members_.data() + blocks_[block].end};
  }

  // Must be called at most once per `state` between calls to split_blocks.
  void mark_state(int32_t state) {
    Location& location = locations_[state];
    Block& block = blocks_[location.block];
    if (block.end - block.begin == 1) return;
    if (block.marked_end == block.begin) marked_blocks_.push_back(location.block);
    const int32_t swapped_state = members_[block.marked_end];
    members_[location.index] = swapped_state;
    locations_[swapped_state].index = location.index;
    location.index = block.marked_end++;
    members_[location.index] = state;
  }

  // Separates marked from unmarked states. The smaller part becomes the new block, so each state changes block at
  // most log n times.
  void split_blocks() {
    for (const int32_t block : marked_blocks_) {
      const auto [begin, middle, end] = blocks_[block];
      blocks_[block].marked_end = begin;
      if (middle == end) continue;
      Block smaller{begin, begin, middle};
      Block larger{middle, middle, end};
      if (middle - begin > end - middle) std::swap(smaller, larger);
      blocks_[block] = larger;
      blocks_.push_back(smaller);
      const auto new_block = static_cast<int32_t>(size() - 1);
      for (const int32_t state : get_members(new_block)) locations_[state].block = new_block;
    }
    marked_blocks_.clear();
  }

 private:
  struct Block {
    int32_t begin;
    int32_t marked_end;
    int32_t end;
  };
  struct Location {
    int32_t block;
    int32_t index;  // into members_
  };

  Buffer<int32_t> members_;
  Buffer<int32_t> marked_blocks_;
  Buffer<Location> locations_;
  Buffer<Block> blocks_;
};

}  // namespace markovrep
