# frozen_string_literal: true

module Plural
  def self.of(word)
    warn "Plural.of is deprecated; use Plural.call"
    call(word)
  end

  def self.call(word)
    word.end_with?("s") ? "#{word}es" : "#{word}s"
  end
end
