# frozen_string_literal: true

require "tally_native"

module Tally
  VERSION = "2.0.0"

  def self.count(text, of:)
    of == :words ? count_words(text.to_s) : text.to_s.lines.size
  end
end
