# frozen_string_literal: true

require "tally"

module ReadingTime
  WORDS_PER_MINUTE = 200

  def self.minutes(text)
    Tally.words(text).fdiv(WORDS_PER_MINUTE).ceil
  end

  def self.label(minutes)
    minutes == 1 ? "1 minute" : "#{minutes} minutes"
  end
end
