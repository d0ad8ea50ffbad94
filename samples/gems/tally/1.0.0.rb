# frozen_string_literal: true

require "tally_native"

module Tally
  VERSION = "1.0.0"

  def self.words(text)
    count_words(text)
  end
end
