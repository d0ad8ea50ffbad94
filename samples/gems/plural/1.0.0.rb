# frozen_string_literal: true

module Plural
  def self.of(word)
    "#{word}s"
  end
end
