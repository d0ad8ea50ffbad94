# frozen_string_literal: true

require "tally_native"

module Tally
  VERSION = "1.1.0"

  def self.words(text)
    count_words(text.to_s)
  end
end
